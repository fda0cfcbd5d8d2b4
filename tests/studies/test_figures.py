"""Figures that docs/choosing-a-model.md gives."""

import pytest

import tide


def test_the_default_loses_to_a_window_on_weekly_college_messages(data):
    tuning = tide.tune(tide.read(data / "CollegeMsg.txt.gz"), every="1w")
    found = tuning.to_pandas().set_index("model")["test"][["decay 0.2", "window 1w", "decay 0.8", "snapshot"]]
    assert tuning.best == tide.Decay(0.2)
    assert found.tolist() == pytest.approx([0.465, 0.443, 0.401, 0.204], abs=5e-4)


def test_whom_the_other_models_miss_at_sanremo(data):
    events = tide.read(data / "sanremo/Sanremo2016_final-activity.txt.gz")
    found = tide.compare(events, tide.degree, every="1h", at="2016-02-14T04:00")
    assert (len(found.dormant), len(found.rising_stars)) == (26, 6)
