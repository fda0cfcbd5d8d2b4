"""`python -m benchmarks.accuracy` prints the figures of docs/when-to-sample.md, from the data sets in TIDE_DATA."""

import numpy as np
import pandas as pd

import tide
from benchmarks.harness import public_data

# The file, the batch length, and which batch's graph is measured.
DATA = {
    "Sanremo": ("sanremo/Sanremo2016_final-activity.txt.gz", "10min", -1),
    "MathOverflow": ("sx-mathoverflow.txt.gz", "1w", -2),
    "CollegeMsg": ("CollegeMsg.txt.gz", "1d", 44),
    "Bitcoin OTC": ("soc-sign-bitcoinotc.csv.gz", "1w", 120),
}
SEEDS, MANY = 24, 1536
ESTIMATED = ["katz", "pagerank", "hits", "betweenness", "components", "strong_components", "communities", "core"]
ESTIMATED += ["triangles", "clustering", "distance", "spread"]


def means(scores: tide.Scores) -> pd.Series:
    return scores.to_pandas().set_index("vertex")["mean"]


def error(found: pd.DataFrame, truth: pd.Series) -> float:
    """The root mean square of the relative error in the top 100."""
    top = truth.nlargest(100)
    return float(np.sqrt(((found.reindex(top.index).fillna(0).div(top, axis=0) - 1) ** 2).mean(axis=None)))


def katz_errors(graph) -> dict[str, str]:
    runs = [tide.katz(graph(samples=16, seed=seed)) for seed in range(SEEDS)]
    many = tide.katz(graph(samples=MANY, seed=SEEDS))
    truth, lanes = means(many), many.samples()
    guided, plain = (pd.concat(map(f, runs), axis=1) for f in (means, lambda scores: scores.samples().mean(axis=1)))
    top = truth.nlargest(100).index
    sets = lanes.loc[top].to_numpy().reshape(100, -1, 16).mean(axis=2)
    bias = (truth[top] - sets.mean(axis=1)) / (sets.std(axis=1, ddof=1) / np.sqrt(sets.shape[1]))
    return {
        "Katz, mean of 16": f"{error(plain, truth):.2%}",
        "Katz, 16 guided": f"{error(guided, truth):.2%}",
        "its gap to many plain samples, in their standard errors": f"{bias.mean():+.2f} ± {bias.std():.2f}",
    }


def coverage(graph) -> dict[str, str]:
    leader = tide.degree(graph(samples=16), direction="out").top(1)["vertex"][0]
    options = {"distance.sources": [leader], "spread.sources": [leader]}
    truth = tide.analyze(graph(samples=MANY, seed=1), ESTIMATED, options)
    found = {}
    for name, scores in tide.analyze(graph(), ESTIMATED, options).items():
        table = scores.to_pandas().set_index("vertex").dropna(subset="mean")
        wanted = means(truth[name]).reindex(table.index).dropna()
        table, rounding = table.loc[wanted.index], 1e-4 * wanted.abs()
        found[name] = f"{wanted.between(table['low'] - rounding, table['high'] + rounding).mean():.1%}"
    return found


def main() -> None:
    for title, (file, every, place) in DATA.items():
        events = tide.read(public_data(file))
        at = events.history(tide.Snapshot(), every=every).times[place]

        def graph(model=None, events=events, every=every, at=at, **options):
            return events.graph(model, every=every, at=at, **options)

        figures = katz_errors(graph)
        for algorithm in (tide.katz, tide.pagerank):
            weighted = means(algorithm(graph(tide.Decay(sampled=False)))).to_frame()
            figures[f"{algorithm.__name__} unsampled"] = f"{error(weighted, means(algorithm(graph(samples=MANY)))):.2%}"
        models = [tide.Decay(), tide.Decay(sampled=False)]
        tuning = tide.tune(events, every=every, models=models, algorithm="pagerank").to_pandas()
        figures |= {
            f"PageRank predicts, {row.model}": f"{row.test:.1%} ± {row.stderr:.1%}" for row in tuning.itertuples()
        }
        print(title, figures, coverage(graph), sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
