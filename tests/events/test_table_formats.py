"""Tables that have a log are not read as plain files. The names are as deltalake, PyIceberg and Spark write them."""

import os

import pytest

import tide

TEXT = "src,dst,time\na,b,1\n"
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-f1643a90-c0af-4973-b2c0-fbdd6b27ffb6.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Spark stream": "_spark_metadata/0",
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_table_is_refused_however_it_is_named(file, kind):
    inside = "lake/t/data" if kind == "Iceberg" else "lake/t"
    one = file(TEXT, f"{inside}/day=1/0.csv")
    file("{}", f"lake/t/{LOGS[kind]}")
    os.symlink(f"{inside}/day=1", "link")
    for source in ("lake", "lake/t", inside, f"{inside}/day=1", f"{inside}/*/*.csv", "lake/**/*.csv", one, "link"):
        with pytest.raises(tide.InputError, match=f"lake/t is .*{kind}.*pass Tide"):
            tide.read(source)


def test_files_beside_a_table_are_read(file):
    for name in (f"lake/t/{LOGS['Delta']}", "lake/metadata/survey.metadata.json", f"lake/{LOGS['Spark stream']}"):
        file("{}", name)
    assert (
        len(tide.read([file(TEXT, "lake/landing/a.csv"), file(TEXT, "lake/t/_exports/a.csv")], repeats="separate")) == 2
    )
