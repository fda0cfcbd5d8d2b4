"""The figure that docs/features.md gives for real data."""

from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.link_prediction import EVERYTHING, labelled, precision


def test_features_predict_who_is_written_to(data):
    table = labelled(data / "CollegeMsg.txt.gz", seed=0)
    assert precision(table, EVERYTHING, HistGradientBoostingClassifier(random_state=0)) >= 0.965
