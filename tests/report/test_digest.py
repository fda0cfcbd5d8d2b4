from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tide
from tests.report.pages import digest_of, explored, mentions, story, text_of
from tests.streams import random_events
from tide.report.digest import Digest
from tide.report.interactions import backings, busiest, ties_among
from tide.report.page import render
from tide.report.records import OLDER_TIMES, RANKED_TIMES


def test_json_keeps_everything():
    digest = digest_of(tide.read(random_events()), [tide.Decay(), tide.Window(2)], "degree,components")
    assert digest.front.ties
    assert Digest.from_json(digest.to_json()) == digest


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": 99}'])
def test_a_damaged_digest_is_refused(text):
    with pytest.raises(tide.InputError, match="cannot be read"):
        Digest.from_json(text)


def test_runs_in_turn_make_the_digest_of_one_run():
    events, model = tide.read(random_events(events=3000, batches=400)), [tide.Window(5)]
    digest = None
    for start in range(1, 400, 50):
        digest = digest_of(events, model, start=max(1, start - 3), end=start + 49).after(digest)
    whole = digest_of(events, model)
    assert replace(digest, moments=[moment for moment in digest.moments if moment in whole.moments]) == whole
    assert RANKED_TIMES < len(digest.moments) <= RANKED_TIMES + OLDER_TIMES


def test_with_a_state_the_page_spans_earlier_runs(tmp_path):
    frame, options = story(), {"every": 1, "analyze": "degree", "samples": 16}
    tide.Job(out=tmp_path / "once", **options).run(frame)
    for _, rows in frame.groupby(frame["time"] // 3):
        tide.Job(out=tmp_path / "often", state=tmp_path / "state", **options).run(rows)
    once, often = ((tmp_path / name / "report.html").read_text("utf-8") for name in ("once", "often"))
    assert "time 7 fading lull" in text_of(often, "timeline")
    assert explored(often) == explored(once)
    assert often.partition('id="health"')[0] == once.partition('id="health"')[0]


def test_a_run_of_just_the_open_batch_leaves_the_headline_at_the_complete_one():
    events = tide.read(story())
    whole = digest_of(events)
    assert whole.front.time == 12
    assert digest_of(events, start=13).after(whole) == whole
    assert digest_of(events, end=12).after(digest_of(events, start=13)) == whole
    assert digest_of(events, start=13).after(digest_of(events, end=5)).front.time == 13


def test_a_rerun_that_lacks_the_past_of_a_change_leaves_it():
    whole, short = digest_of(tide.read(story())), digest_of(tide.read(story().query("time >= 6")))
    assert whole.changes and not short.changes
    assert short.after(whole, whole_from=6).changes == whole.changes
    assert not short.after(whole).changes


def test_released_digests_make_a_page():
    paths = sorted(Path(__file__).parents[1].glob("store/format-1/**/reports/_report.json"))
    assert paths
    for path in paths:
        digest = Digest.from_json(path.read_text("utf-8"))
        assert Digest.from_json(digest.to_json()) == digest
        assert "the last one did not look for surges" in text_of(render(digest), "answers")
        assert all(label.startswith(counting.kind) for label, counting in digest.front.models.items())


def test_a_rerun_replaces_just_its_own_times():
    first = digest_of(tide.read(story()))
    rerun = digest_of(tide.read(mentions({"other": [1] * 13})), start=4, end=5).after(first)
    changed = [new.time for new, old in zip(rerun.moments, first.moments, strict=True) if new != old]
    assert changed == [4, 5]
    assert rerun.front == first.front


def test_a_year_of_hourly_runs_stays_small():
    run = digest_of(tide.read(random_events(events=3000, vertices=400, batches=1, text=True)), algorithms="degree,katz")
    digest, sizes = None, []
    for hour in range(0, 8760, 120):
        day = [replace(run.moments[0], time=hour + i, complete=True) for i in range(120)]
        digest = replace(run, moments=day, front=replace(run.front, time=hour + 119)).after(digest)
        if hour in (720, 8640):
            sizes.append(len(digest.to_json()))
    assert len(run.moments[0].rankings["degree"]) == 100
    assert sizes[1] < 1.05 * sizes[0] < 500_000
    assert digest.moments[0].time < 200
    assert len(render(digest)) < 500_000


def counted(model):
    """Events with signed amounts, and what each counts for at time 9."""
    frame = random_events().assign(amount=lambda rows: np.random.default_rng(0).normal(size=len(rows)))
    age = 8 - frame["time"]
    chance = 0.7**age if isinstance(model, tide.Decay) else 1.0 * (age < 3)
    return frame, frame.assign(chance=chance * (age >= 0)).query("chance > 0")


each_model = pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)])


@each_model
@pytest.mark.parametrize("undirected", [False, True])
def test_ties_count_events_as_the_model_does(model, undirected):
    (frame, events), vertices, wanted = counted(model), [3, 1, 14, 7, 2], {}
    for edge in events.query("src in @vertices and dst in @vertices and src != dst").itertuples():
        ends = vertices.index(edge.src), vertices.index(edge.dst)
        ends = tuple(sorted(ends)) if undirected else ends
        wanted[ends] = wanted.get(ends, 0) + edge.chance
    ties = ties_among(tide.read(frame, undirected=undirected).graph(model, every=1), vertices, 9, 100)
    assert len(wanted) > 2
    assert {(i, j): weight for i, j, weight in ties} == pytest.approx(wanted, rel=1e-4)


@each_model
@pytest.mark.parametrize("partitioned", [False, True])
def test_backings_are_the_largest_parts_of_either_sign(model, partitioned):
    frame, events = counted(model)
    graph = tide.read(frame, weight="amount").graph(model, every=1, at=9)
    if partitioned:
        (log,) = graph.logs.collect()
        thirds = [replace(log, pieces=tuple(piece.take(slice(i, None, 3)) for piece in log.pieces)) for i in range(3)]
        graph = replace(graph, logs=graph.engine.distribute(thirds))
    parts = (events["amount"] * events["chance"]).groupby([events["dst"].astype(str), events["src"].astype(str)]).sum()
    found = backings(graph, {9: ["1", "3", "nobody"]}, "in", weighted=True)[9]
    assert list(found) == ["1", "3"]
    for vertex, backing in found.items():
        assert backing.total == pytest.approx(parts[vertex].sum(), rel=1e-4)
        assert backing.largest == pytest.approx(
            parts[vertex][parts[vertex].abs().nlargest(5).index].to_dict(), rel=1e-4
        )
    totals = events.melt("chance", ["src", "dst"]).groupby("value")["chance"].sum()
    assert list(busiest(graph, 4).values()) == pytest.approx(totals.nlargest(4).tolist(), rel=1e-4)


def test_spark_gives_the_same_page_from_a_few_rows(spark, monkeypatch):
    import pickle

    from tide.engines.spark.rdds import SparkParts

    frame = random_events(events=40_000, vertices=20_000, batches=3, text=True)
    here, there = (tide.read(frame, spark=session) for session in (None, spark))
    results = [{"decay 0.8": tide.analyze(e.history(every=1, samples=16), "degree")} for e in (here, there)]
    scores = [result["decay 0.8"]["degree"] for result in results]
    collect, sizes = SparkParts.collect, []

    def measured(parts):
        sizes.append(len(pickle.dumps(blocks := collect(parts))))
        return blocks

    monkeypatch.setattr(SparkParts, "collect", measured)
    assert render(Digest.of(results[1])) == render(Digest.of(results[0]))
    assert scores[1].plot().to_dict() == scores[0].plot().to_dict()
    assert scores[1].view[-1].plot().to_dict() == scores[0].view[-1].plot().to_dict()
    assert scores[1].bottom(3).equals(scores[0].bottom(3))
    assert "40,000 directed events" in there._repr_html_()
    assert 0 < max(sizes) < 40_000
