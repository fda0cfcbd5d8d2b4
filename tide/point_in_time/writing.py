"""Writing features as Parquet or as CSV."""

import re

import pyarrow as pa
from pyarrow import csv, parquet

from tide.errors import InputError
from tide.events.values.arrays import whole
from tide.files.paths import is_remote
from tide.files.writing import Content, Reads, Target
from tide.point_in_time.table import FeatureTable
from tide.report.spreadsheet import without_formulas

_ORIGIN = {b"origin": b"features made by Tide"}
# Every name is quoted, and the last is that of a feature.
_HEADER = re.compile(rb'"[^\n]*","[\w.]+_(?:snapshot|(?:decay|window)_[\w.]+)"\n')
_PARQUET = Content("a table of features", lambda target: target.schema().metadata == _ORIGIN)
_CSV = Content("a table of features", lambda target: bool(_HEADER.match(target.start())), compressible=True)


def features_target(path: str, reads: Reads) -> Target:
    """Where features may be written, or else a refusal. On Spark a URL is a new folder, which the executors fill."""
    if reads.spark is not None and "://" in path:
        if _is_csv(path):
            raise InputError(f"Spark writes --out {path} as a folder of Parquet files: give it a name without .csv.")
        return reads.new_folder(path, "--out", holds=["part-00000.snappy.parquet"])
    if is_remote(path):
        raise InputError(f"Writing to {path} needs Spark: give --master.")
    if not (_is_csv(path) or path.lower().endswith(".parquet")):
        raise InputError(f"--out {path} must end in .parquet or .csv, which says how it is written.")
    return reads.file(path, "--out", _CSV if _is_csv(path) else _PARQUET, on_driver=True)


def write_features(table: FeatureTable, target: Target) -> None:
    """Write to a target from `features_target`."""
    if target.content is _PARQUET:
        with target.writing() as file:
            parquet.write_table(table.to_arrow().replace_schema_metadata(_ORIGIN), file, use_dictionary=False)
    elif target.content is _CSV:
        rows = table.to_arrow()
        names = without_formulas(pa.array(rows.column_names)).to_pylist()
        with target.writing() as file:
            csv.write_csv(pa.table([without_formulas(whole(column)) for column in rows.columns], names), file)
    else:
        with target.filling() as draft:
            table.to_spark().write.parquet(f"file:{draft}" if target.is_local else draft)


def _is_csv(path: str) -> bool:
    return bool(re.search(r"\.csv(\.(gz|bz2|lz4|zst))?$", path.lower()))
