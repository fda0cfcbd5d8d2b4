from dataclasses import replace

import numpy as np
import pytest

import tide
from tests.report.pages import digest_of, mentions, story, text_of
from tests.streams import random_events
from tide.report.digest import OLDER_TIMES, RANKED_TIMES, Digest
from tide.report.excerpts import ties_among
from tide.report.page import render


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
    assert "fading fell from 1st" in text_of(often, "answers")
    assert often.partition('id="health"')[0] == once.partition('id="health"')[0]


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
    assert sizes[1] < 1.05 * sizes[0] < 400_000
    assert digest.moments[0].time < 200
    assert len(render(digest)) < 300_000


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)])
def test_ties_are_the_mean_of_the_samples_edges(model, undirected):
    graph = tide.read(random_events(), undirected=undirected).graph(model, every=1, at=9, samples=32)
    vertices, wanted = [3, 1, 14, 7, 2], np.zeros((5, 5))
    for edge in graph.edges.query("src in @vertices and dst in @vertices").itertuples():
        ends = [vertices.index(edge.src), vertices.index(edge.dst)]
        wanted[*(sorted(ends) if undirected else ends)] += int.from_bytes(edge.mask).bit_count() / graph.samples
    assert np.count_nonzero(wanted) > 3
    np.testing.assert_allclose(ties_among(graph, vertices), wanted)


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
    assert "40,000 directed events" in there._repr_html_()
    assert 0 < max(sizes) < 40_000
