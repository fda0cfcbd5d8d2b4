"""`python -m benchmarks.link_prediction`: how well features predict the recipient of each message of CollegeMsg.

Each true recipient stands against one drawn at random from all who ever receive a message. Models learn from the first
70% of the messages. Average precision is taken over the last 15%, as the mean of its runs of 200 messages.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import tide
from benchmarks.harness import public_data

HALF_LIVES = ["5min", "1h", "1d", "1w", "60d"]
COUNTS, EVERYTHING = "(pair|reverse|degree)_decay", "decay|window|snapshot"  # patterns of columns


def labelled(path: Path, seed: int) -> pd.DataFrame:
    """Two rows for each message, with their features. The index is the message's number in time order."""
    sent = pd.read_csv(path, sep=" ", names=["src", "dst", "time"])
    sent = sent.sort_values("time", kind="stable", ignore_index=True)
    others = np.random.default_rng(seed).choice(sent["dst"].unique(), len(sent))
    table, events = pd.concat([sent.assign(wrote=1), sent.assign(dst=others, wrote=0)]), tide.read(sent)
    decays = [tide.Decay(half_life=life) for life in HALF_LIVES]
    table = tide.features(events, table, ["degree", "out_degree"], models=decays, every="1s")
    exact = [tide.Window("7d"), tide.Snapshot()]
    return tide.features(events, table, ["pagerank", "core", "clustering"], models=exact, every="1d")


def logistic_regression() -> Any:
    logarithm = FunctionTransformer(lambda values: np.log(values + 1e-3))
    return make_pipeline(logarithm, StandardScaler(), LogisticRegression(max_iter=1000))


def precision(table: pd.DataFrame, columns: str, model: Any) -> float:
    messages = table.index.max() + 1
    train, test = table[table.index < 0.7 * messages], table[table.index >= 0.85 * messages]
    model.fit(train.filter(regex=columns), train["wrote"])
    scored = test[["wrote"]].assign(score=model.decision_function(test.filter(regex=columns)))
    runs = scored.groupby((scored.index - scored.index.min()) // 200)
    return float(np.mean([average_precision_score(run["wrote"], run["score"]) for _, run in runs]))


def main() -> None:
    if (path := public_data("CollegeMsg.txt.gz")) is None:
        raise SystemExit("Set TIDE_DATA to a folder that has CollegeMsg.txt.gz.")
    tables = [labelled(path, seed) for seed in range(3)]
    models = {"logistic regression": logistic_regression(), "boosting": HistGradientBoostingClassifier(random_state=0)}
    for name, model in models.items():
        for columns in (COUNTS, EVERYTHING):
            found = ", ".join(f"{precision(table, columns, model):.2%}" for table in tables)
            print(f"{name}, {tables[0].filter(regex=columns).shape[1]} features: {found}", flush=True)


if __name__ == "__main__":
    main()
