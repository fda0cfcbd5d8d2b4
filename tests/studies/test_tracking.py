"""Tracking, on streams whose communities are planted."""

import json

import numpy as np
import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.engines.comparing import on_cluster

A, B, C, D, E, F = (range(start, start + 30) for start in range(0, 180, 30))
# A and B part at time 3, C and D join at 6, E ends and F begins at 9.
STORY = [[[*A, *B], C, D, E]] * 3 + [[A, B, C, D, E]] * 3 + [[A, B, [*C, *D], E]] * 3 + [[A, B, [*C, *D], F]] * 6


def stream(story, seed=0):
    rng, frames = np.random.default_rng(seed), []
    for time, groups in enumerate(story):
        everyone = [vertex for group in groups for vertex in group]
        ends = [rng.choice(group, (len(group) ** 2 // 2, 2)) for group in groups]
        ends += [rng.choice(everyone, (len(everyone) // 2, 2))] if groups else []
        frames += [pd.DataFrame(some, columns=["src", "dst"]).assign(time=time) for some in ends]
    return pd.concat(frames)


def tracked(story, model=None, seed=0, **options):
    history = tide.read(stream(story, seed)).history(model or tide.Window(1), every=1, samples=32)
    return tide.track(tide.communities(history), **options)


def later_changes(tracks):
    return tracks.changes.query("time > 1")


@pytest.mark.parametrize(("model", "lag"), [(tide.Window(1), 0), (tide.Decay(0.2), 2)], ids=repr)
@pytest.mark.parametrize("seed", range(2))
def test_planted_changes_are_found_and_no_others(model, lag, seed):
    tracks = tracked(STORY, model, seed)
    ids, changes = tracks.to_pandas().set_index(["time", "vertex"])["community"], later_changes(tracks)
    assert sorted(changes["change"]) == ["birth", "death", "merge", "split"]
    split, merge, birth, death = (
        changes.set_index("change").loc[name] for name in ("split", "merge", "birth", "death")
    )
    for change, time in (split, 4), (merge, 7), (birth, 10):
        assert time <= change["time"] <= time + lag
    assert 10 <= death["time"] <= 10 + 2 * lag  # once its events have faded
    assert {split["community"], split["other"]} == {ids[6, A[0]], ids[6, B[0]]} and split["other"] == ids[1, A[0]]
    assert {merge["community"], merge["other"]} == {ids[6, C[0]], ids[6, D[0]]} and merge["other"] == ids[12, C[0]]
    assert (death["community"], birth["community"]) == (ids[1, E[0]], ids[12, F[0]])


def test_a_community_that_stays_keeps_its_id_while_its_label_changes():
    tracks = tracked([[A, B, C]] * 8)
    assert later_changes(tracks).empty
    assert (tracks.to_pandas().groupby("vertex")["community"].nunique() == 1).all()
    assert (tracks.communities.groupby("community")["label"].nunique() > 1).all()
    assert (tracks.communities["members"] == 30).all()


def test_a_community_outlasts_all_of_its_first_members():
    tracks = tracked([[range(start, start + 30), F] for start in range(0, 60, 10)])
    assert tracks.communities["community"].nunique() == 2


@pytest.mark.parametrize(("memory", "count"), [(0, 5), (1, 5), (2, 4)])
def test_a_community_that_comes_back_soon_enough_gets_its_id_back(memory, count):
    tracks = tracked([[A, B, C, D], *[[[*A, *B], C, D]] * 2, [A, B, C, D]], memory=memory)
    assert later_changes(tracks)["change"].tolist() == ["merge", "split"]
    assert tracks.communities["community"].nunique() == count


def test_all_die_when_the_graph_is_empty_and_small_ones_are_not_followed():
    tracks = tracked([[A, B], [], [A, B]])
    assert tracks.changes["change"].tolist() == ["birth"] * 2 + ["death"] * 2 + ["birth"] * 2
    none = tracked([[A, B]], min_size=31)
    assert none.changes.empty and none.to_pandas()["community"].isna().all()


def test_ids_depend_on_neither_the_future_nor_the_partitions():
    frame = stream(STORY)
    whole = tide.track(tide.communities(tide.read(frame).history(tide.Window(2), every=1))).to_pandas()
    early = on_cluster(tide.read(frame[frame["time"] < 8][::-1])).history(tide.Window(2), every=1)
    pd.testing.assert_frame_equal(tide.track(tide.communities(early)).to_pandas(), whole[whole["time"] <= 8])


def test_bad_input_is_refused():
    events = tide.read(stream([[A]]))
    for given in tide.communities(events.graph(every=1)), tide.degree(events.history(every=1)), events:
        with pytest.raises(tide.InputError, match="communities of a history"):
            tide.track(given)
    for name, value in ("overlap", 0), ("min_size", "3"), ("memory", -1):
        with pytest.raises(tide.InputError, match=name):
            tracked([[A]], **{name: value})


def test_the_command_lists_the_changes(tmp_path):
    stream(STORY).to_csv(tmp_path / "events.csv", index=False)
    asked = "track", tmp_path / "events.csv", "--every", 1, "--window", 1
    changes = [(row["time"], row["change"]) for row in json.loads(tide_command(*asked, "--json").out)]
    assert changes[4:] == [(4, "split"), (7, "merge"), (10, "death"), (10, "birth")]
    assert len(tide_command(*asked, "--show", "communities", "--to", 2).out.splitlines()) == 1 + 8
    assert "resolution" in tide_command(*asked, "--set", "communities.resolution=0").err
