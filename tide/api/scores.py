"""`Scores`: what an algorithm gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame_result import Sink
from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.graph.views import View
from tide.plans.running import run

if TYPE_CHECKING:
    import pandas as pd


class Scores(ScoreTables):
    """For each vertex, at each time: the `mean` over samples, its `stderr`, a 95% interval `low..high`, and `rank`.

    Intervals show simulation error: how far the mean may be from what endlessly many samples would give. On Spark
    the tables stay on the executors until they are asked for.
    """

    def samples(self) -> pd.DataFrame:
        """Each sample's own values, as a column with a row for each vertex. This runs the algorithm again."""
        import pandas as pd

        table = run(self.view, [self.algorithm], samples=True)[self.name].to_arrow()
        if "samples" not in table.column_names:
            raise InputError(f"{self.name} is not worked out sample by sample.")
        lanes = table["samples"].combine_chunks()
        index = table.select([name for name in ("time", "vertex") if name in table.column_names]).to_pandas()
        values = lanes.flatten().to_numpy().reshape(len(lanes), lanes.type.list_size)
        return pd.DataFrame(values, index.set_index(list(index.columns)).index).rename_axis(columns="sample")

    def bottom(self, k: int = 10) -> pd.DataFrame:
        """The last k vertices that have a score, the very last first, of each time if there are several."""
        from tide.report.excerpts import bottom

        return bottom(self, k).to_pandas()

    def rising(self, k: int = 10, **options: Any) -> pd.DataFrame:
        """The k vertices that gained most over a history's complete batches. See `tide.trends.movers.movers`."""
        from tide.trends.movers import movers

        return movers(self, k, rising=True, **options)

    def falling(self, k: int = 10, **options: Any) -> pd.DataFrame:
        """Like `rising`, for those that lost most."""
        from tide.trends.movers import movers

        return movers(self, k, rising=False, **options)

    def explain(self, vertex: Any, **options: Any) -> Any:
        """What a vertex's score is made of. See `tide.explain`."""
        from tide.queries.explain import explain

        return explain(self, vertex, **options)

    def plot(self, **options: Any) -> Any:
        """An Altair chart of the top vertices, over time for a history."""
        from tide.report.plots import plot_scores

        return plot_scores(self, **options)

    def to_csv(self, path: Any) -> None:
        """Write the table so that ids stay text in a spreadsheet."""
        from tide.report.spreadsheet import write_csv

        write_csv(self.to_arrow(), path)

    def _repr_html_(self) -> str:
        from tide.report.display import scores_html

        return scores_html(self)


def run_scores(
    view: View,
    algorithms: Sequence[Algorithm],
    *,
    keep: int | None = None,
    sink: Sink | None = None,
    whole_sink: Sink | None = None,
) -> dict[str, Scores]:
    """Run several algorithms in one pass, and return their scores by name."""
    found = run(view, algorithms, keep=keep, sink=sink, whole_sink=whole_sink)
    cut = any(given is not None for given in (keep, sink, whole_sink))
    return {name: Scores(**vars(replace(tables, cut=cut))) for name, tables in found.items()}


def run_one(view: View, algorithm: Algorithm) -> Scores:
    """Run one algorithm on a graph or a history."""
    return run_scores(view, [algorithm])[algorithm.name]
