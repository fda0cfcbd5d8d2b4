"""Which sources are tables that a library of their own reads. No such library is imported until then."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from tide.engines import is_connect
from tide.events.files import unreadable
from tide.events.table_formats import DELTA, ICEBERG, ICEBERG_METADATA
from tide.events.tables.base import LazyTable, VersionedTable
from tide.events.tables.delta import Delta
from tide.events.tables.iceberg import Iceberg, current_metadata
from tide.files.locating import locate_without_spark, on_hadoop
from tide.files.paths import is_in_store, is_remote


def lazy_table(source: Any, spark: Any) -> LazyTable | None:
    """The table that a source is, if it is one."""
    if isinstance(source, LazyTable):
        return source
    if is_connect(source) and hasattr(source, "sparkSession"):
        from tide.events.tables.connect import ConnectFrame

        return ConnectFrame(source)
    if _is_a(source, "pyarrow", "Dataset"):
        from tide.events.tables.dataset import Dataset

        return Dataset(source)
    opener = table_opener(source, spark)
    return opener() if opener else None


def table_opener(source: Any, spark: Any) -> Callable[[], VersionedTable] | None:
    """If a source is a Delta or Iceberg table: what opens it, at the version that it has by then."""
    if isinstance(source, list | tuple) and len(source) == 1:
        (source,) = source
    if _is_a(source, "deltalake", "DeltaTable"):
        return partial(Delta, source)
    if _is_a(source, "pyiceberg", "Table"):
        return partial(Iceberg, source)
    if not isinstance(source, str | os.PathLike):
        return None
    name = os.fsdecode(source)
    if name.startswith("iceberg:"):
        return partial(Iceberg.named, name.removeprefix("iceberg:"))
    if name.startswith("uc://"):
        return partial(Delta.at, name)
    if name in ("", "-") or on_hadoop(name, spark) or (is_remote(name) and not is_in_store(name)):
        return None
    files, path = locate_without_spark(name)
    if ICEBERG_METADATA.fullmatch(os.path.basename(path)):
        return partial(Iceberg.at, path)
    with unreadable(name):
        if DELTA.is_at(files, path):
            return partial(Delta.at, path)
        if ICEBERG.is_at(files, path):
            return lambda: Iceberg.at(current_metadata(files, path))
    return None


def _is_a(value: object, library: str, name: str) -> bool:
    return any((kind.__module__.partition(".")[0], kind.__name__) == (library, name) for kind in type(value).__mro__)
