"""Delta and Iceberg tables, written by their own libraries. The oracle is what those read back."""

import dataclasses
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table.snapshots import Operation
from pyiceberg.table.update.snapshot import _OverwriteFiles

import tide
from tests.commands import tide_command
from tests.events.reads import rows_of
from tests.store.feeds import arrivals, assert_same_scores, dated, measure, table
from tests.streams import edge_rows
from tide.events.reading import read_table
from tide.state.inspection import describe_state


def hours(count):
    """An Arrow table for each hour."""
    events = dated(arrivals(count)[0]).sort_values("time", ignore_index=True)
    events = events.assign(kind=["RT", " RT", "a'b c", None] * (len(events) // 4), n=events.index % 7)
    schema = pa.schema({"src": pa.string(), "dst": pa.string(), "time": pa.timestamp("us", "UTC")})
    schema = schema.append(pa.field("kind", pa.string())).append(pa.field("n", pa.int32()))
    return [
        pa.table(part).select(schema.names).cast(schema) for _, part in events.groupby(events["time"].dt.floor("h"))
    ]


HOURS = hours(6)


class DeltaLake:
    def __init__(self, folder, **configuration):
        self.path, self.configuration = str(folder / "events"), configuration

    def append(self, rows):
        first = {} if Path(self.path).exists() else {"configuration": self.configuration}
        write_deltalake(self.path, rows, mode="append", partition_by=["kind"], **first)

    def compact(self):
        assert self.open().optimize.compact()["numFilesRemoved"]

    def delete(self, test):
        self.open().delete(test)

    def update(self):
        self.open().update({"dst": "'updated'"}, predicate="n = 2")

    def vacuum(self):
        assert self.open().vacuum(0, dry_run=False, enforce_retention_duration=False)

    def rows(self):
        return pa.table(self.open().scan()).cast(HOURS[0].schema)

    def open(self):
        return DeltaTable(self.path)


class IcebergLake:
    def __init__(self, folder):
        self.settings = {"uri": f"sqlite:///{folder}/catalog.db", "warehouse": folder.as_uri()}
        self.catalog = SqlCatalog("lake", **self.settings)
        self.catalog.create_namespace("db")
        with self.catalog.create_table("db.events", HOURS[0].schema).update_spec() as spec:
            spec.add_identity("kind")
        self.path = self.open().location().removeprefix("file://")

    def append(self, rows):
        self.open().append(rows)

    def compact(self):
        """PyIceberg has no compaction, so its overwrite is committed under the name that Spark's rewrite gives."""
        from pyiceberg.io.pyarrow import _dataframe_to_data_files

        old = self.open()
        with old.transaction() as change, _OverwriteFiles(Operation.OVERWRITE, change, old.io) as rewrite:
            for task in old.scan().plan_files():
                rewrite.delete_data_file(task.file)
            for file in _dataframe_to_data_files(old.metadata, self.rows(), old.io):
                rewrite.append_data_file(file)
        latest = Path(self.open().metadata_location.removeprefix("file://"))
        head, _, tail = latest.read_text().rpartition('"operation":"overwrite"')
        latest.write_text(f'{head}"operation":"replace"{tail}')

    def delete(self, test):
        self.open().delete(test)

    def update(self):
        rows = self.rows().filter(pc.field("n") == 2)
        self.open().overwrite(rows.set_column(1, "dst", pa.repeat("updated", len(rows))), "n = 2")

    def vacuum(self):
        self.open().maintenance.expire_snapshots().older_than(datetime.now(UTC)).commit()
        live = {task.file.file_path.removeprefix("file://") for task in self.open().scan().plan_files()}
        for path in Path(self.path).rglob("*.parquet"):
            if str(path) not in live:
                path.unlink()

    def rows(self):
        return self.open().scan().to_arrow().cast(HOURS[0].schema)

    def open(self):
        return self.catalog.load_table("db.events")


@pytest.fixture(params=[DeltaLake, IcebergLake])
def lake(request, tmp_path):
    return request.param(tmp_path)


def job_in(folder, model=None):
    return tide.Job(
        every="1h", models=model or tide.Snapshot(), samples=16, analyze="degree", state=folder / "s", out=folder / "o"
    )


def assert_holds(job, rows):
    """The state has the graph of these rows, and the last time that it published is theirs."""
    once = dataclasses.replace(job, state=None, lateness=None, out=job.out.with_name("once"), overwrite=True)
    once.run(rows)
    graph = tide.read(rows).graph(job.models, every="1h", samples=16)
    assert edge_rows(tide.open_graph(job.state)) == edge_rows(graph)
    found, expected = (table(out).query("time == time.max()").reset_index(drop=True) for out in (job.out, once.out))
    assert_same_scores(found, expected)


def test_the_count_is_the_tables_own_through_every_change(lake, tmp_path, caplog):
    job = job_in(tmp_path)
    appending = [[lambda hour=hour: lake.append(HOURS[hour])] for hour in range(6)]
    steps = [  # the changes between two runs, and whether the table must be read again
        (appending[0], False),
        (appending[1], False),
        ([lake.compact], False),
        ([*appending[2], lake.compact, *appending[3]], False),
        ([lambda: lake.delete("n = 1")], True),
        ([lake.vacuum], False),
        ([lake.update], True),
        ([*appending[4], lake.compact, lake.vacuum], True),
        (appending[5], False),
    ]
    for changes, again in steps:
        for change in changes:
            change()
        caplog.clear()
        job.run(lake.path)
        assert ("replace the state's" in caplog.text) == again
        rows = lake.rows()
        assert describe_state(job.state)["events_read"] == len(tide.read(lake.path)) == len(rows)
        assert list(measure(job.out, "events").values())[-1] == len(rows)
        assert_holds(job, rows)


@pytest.mark.parametrize("model", [tide.Window("1h"), tide.Decay(0.001)])
def test_a_delete_is_applied_when_old_events_have_been_forgotten(lake, tmp_path, model):
    job = dataclasses.replace(job_in(tmp_path, model), lateness=0)
    lake.append(pa.concat_tables(hours(48)))  # more than the state keeps for surges and lulls
    job.run(lake.open())
    assert describe_state(job.state)["events_held"] < len(lake.rows())
    lake.delete("n < 3")
    job.run(lake.open())
    assert_holds(job, lake.rows())


def test_a_table_that_is_emptied_and_filled_again(lake, tmp_path):
    job = job_in(tmp_path)
    lake.append(HOURS[0])
    job.run(lake.path)
    lake.delete("n >= 0")
    job.run(lake.path)
    assert describe_state(job.state)["events_read"] == 0
    lake.append(HOURS[1])
    job.run(lake.path)
    assert_holds(job, HOURS[1])


def test_delta_tables_that_map_columns_or_have_deletion_vectors(tmp_path):
    for name, value in {"delta.columnMapping.mode": "name", "delta.enableDeletionVectors": "true"}.items():
        lake, job = DeltaLake(tmp_path / value, **{name: value}), job_in(tmp_path / value)
        for change in (lambda: lake.append(HOURS[0]), lambda: lake.append(HOURS[1]), lambda: lake.delete("n = 1")):  # noqa: B023
            change()
            job.run(lake.path)
            assert_holds(job, lake.rows())


def test_a_state_follows_a_moved_table_and_refuses_another_or_an_earlier_version(tmp_path):
    lake, job = DeltaLake(tmp_path), job_in(tmp_path)
    lake.append(HOURS[0])
    stale = lake.open()
    lake.append(HOURS[1])
    job.run(lake.path)
    with pytest.raises(tide.InputError, match=r"version 0.*has read version 1"):
        job.run(stale)
    assert job.run(shutil.move(lake.path, tmp_path / "moved")).record["rows"] == 0
    lake.append(HOURS[2])
    with pytest.raises(tide.InputError, match="start a new state"):
        job.run(lake.path)


def test_iceberg_by_name_and_by_metadata_file_and_a_failed_commit(tmp_path, monkeypatch):
    from pyiceberg import catalog

    lake = IcebergLake(tmp_path)
    lake.append(HOURS[0])
    for name, value in lake.settings.items():
        monkeypatch.setenv(f"PYICEBERG_CATALOG__LAKE__{name.upper()}", value)
    monkeypatch.setattr(catalog, "_ENV_CONFIG", catalog.Config())  # which is read when PyIceberg is imported
    current = Path(lake.open().metadata_location.removeprefix("file://"))
    shutil.copy(current, current.with_name(f"{current.name[:6]}{'f' * 36}.metadata.json"))
    with pytest.raises(tide.InputError, match="iceberg:catalog"):
        tide.read(lake.path)
    assert len(tide.read(current)) == len(tide.read("iceberg:lake.db.events")) == len(HOURS[0])
    command = ("run", "iceberg:lake.db.events", "--every", "1h", "--state", tmp_path / "state")
    assert tide_command(*command).status == 0
    assert describe_state(tmp_path / "state")["table_version"] == lake.open().current_snapshot().snapshot_id
    assert "Cannot read the Iceberg table lake.db.no" in tide_command("run", "iceberg:lake.db.no", "--every", "1h").err


@pytest.mark.parametrize("kind", ["delta", "iceberg", "dataset"])
def test_filters_are_pushed_down_and_mean_what_they_do_in_memory(kind, tmp_path):
    rows = pa.concat_tables(HOURS)
    rows = rows.set_column(4, "n", pc.if_else(pc.equal(rows["n"], 6), None, rows["n"]))
    if kind == "dataset":
        ds.write_dataset(rows, tmp_path / "d", format="parquet", partitioning=["kind"], partitioning_flavor="hive")
        source = ds.dataset(tmp_path / "d", partitioning="hive")
    else:
        (lake := (DeltaLake if kind == "delta" else IcebergLake)(tmp_path)).append(rows)
        source = lake.open()
    pushed = ["kind=RT", "kind!=RT", "kind=a'b c", "kind=none", "n<2", "N>=5", "n=1,3", "n=2.0"]
    pushed += ["time>=2026-01-01 22:30", "time<2026-01-01T23:00+01:00", "time=2026-01-01 20:01"]
    for where in [*pushed, "n<2.5", "n!=3", "n=", "n<99999999999", "src=7"]:
        found, expected = read_table(source, where=where), read_table(rows, where=where)
        assert sorted(rows_of(found)) == sorted(rows_of(expected)), where
        assert (found.counts.rows < len(rows)) == (where in pushed), where


def test_lists_of_records_are_read_from_a_table(tmp_path):
    rows = pa.table({"user": [{"name": "a"}] * 2, "to": [[{"name": "b"}, {"name": "c"}], []], "time": [1, 2]})
    job = tide.Job(every=1, models=tide.Snapshot(), analyze="degree", state=tmp_path / "state")
    for _ in range(2):
        write_deltalake(tmp_path / "t", rows, mode="append")
        assert job.run(tmp_path / "t", src="user.name", dst="to.name").record["rows"] == 2


def test_with_spark_a_table_on_this_disk_is_read_by_the_driver(spark, tmp_path):
    (lake := DeltaLake(tmp_path)).append(HOURS[0])
    found = read_table(lake.path, spark=spark)
    assert found.parts.engine.spark is spark and sorted(rows_of(found)) == sorted(rows_of(read_table(HOURS[0])))
