"""Spark Connect has no RDDs. So the work runs in this process, and rows cross to and from the server as Arrow."""

from dataclasses import dataclass, field
from typing import Any

from tide.engines.base import Parts
from tide.engines.local import LocalEngine, joined


@dataclass(frozen=True)
class ConnectEngine(LocalEngine):
    """The engine in this process, whose DataFrames belong to a Connect session."""

    session: Any = field(repr=False)

    def __reduce__(self) -> tuple[object, ...]:
        """A session cannot be pickled."""
        return LocalEngine, ()

    def to_spark(self, tables: Parts[Any], schema: Any) -> Any:
        return self.session.createDataFrame(joined(tables, schema))
