"""States and output folders as version 0.1.0 wrote them, which every later version must carry on from.

Never write them again. If a test here fails, an upgrade would refuse, misread or lose what users have stored.
"""

import itertools
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.brokers import Cluster, as_json
from tests.store.feeds import assert_same_scores, contents, deliver, measure, table
from tests.store.killing import killed_after
from tests.store.released import CASES, WRITTEN_AT, Case
from tests.streams import edge_rows

FROZEN = Path(__file__).with_name("format-1") / "with-output"
ENGINES = ["local", "spark"]


def on_both_engines(*cases):
    return [f"{engine}/{case}" for case in cases for engine in ENGINES]


IN_MEMORY = [*on_both_engines("default", "window", "own"), "spark/cut-off"]


@dataclass(frozen=True)
class Copy:
    """A frozen folder at a path where it may be changed."""

    name: str
    folder: Path

    @property
    def case(self) -> Case:
        return CASES[self.name.partition("/")[2]]

    @property
    def state(self):
        return self.folder / "state"

    @property
    def out(self):
        return self.folder / "reports"

    def job(self, **more):
        return self.case.job(**{"state": self.state, "out": self.out} | more)

    def inspected(self):
        done = tide_command("inspect", "--state", self.state, "--json")
        assert done.status == 0, done.err
        return json.loads(done.out)


@pytest.fixture
def copy(request, tmp_path):
    yield Copy(request.param, shutil.copytree(FROZEN / request.param, tmp_path / "copy"))
    assert not Path(WRITTEN_AT).exists(), "a run wrote to where the folders used to be"


def copies(names):
    return pytest.mark.parametrize("copy", names, indirect=True)


def alphas_of(out):
    rows = table(out, "summary").query("measure == 'katz.alpha'")
    return rows.set_index(["time", "model"])["mean"]


def in_interactions(out):
    """The default Katz scores of a folder of the release, divided by their alpha."""
    rows = table(out, "katz")
    alphas = alphas_of(out).loc[list(zip(rows["time"], rows["model"], strict=True))].to_numpy()
    return rows.assign(**{name: rows[name] / alphas for name in ("mean", "stderr", "low", "high")})


def assert_same_default_katz(copy, expected):
    """A time has either been worked out again, or keeps the release's alpha and has just been rescaled."""
    found, frozen, alphas = table(copy.out, "katz"), FROZEN / copy.name / "reports", alphas_of(copy.out)
    new = alphas.index[abs(alphas / alphas_of(expected) - 1) < 1e-5].get_level_values("time")
    assert found["time"].max() in new
    rows = [table(expected, "katz").query("time in @new"), in_interactions(frozen).query("time not in @new")]
    assert_same_scores(found, pd.concat(rows).sort_values(["time", "model", "vertex"], ignore_index=True))


def table_names(out):
    """Those that the release wrote too."""
    folders = {path.name for path in out.iterdir() if path.is_dir() and not path.name.startswith(("_", "."))}
    return sorted(folders - {"changes", "runs"})


def assert_equals_one_run(copy, events):
    """Every published time, old or new, is that of one run over all the events."""
    expected = copy.folder.with_name("one-run")
    copy.case.job(out=expected).run(events)
    assert table_names(copy.out) == table_names(expected)
    for name in set(table_names(expected)) - {"summary"}:
        if name == "katz":
            assert_same_default_katz(copy, expected)
        else:
            assert_same_scores(table(copy.out, name), table(expected, name))
    assert measure(copy.out, "events") == measure(expected, "events")


def assert_same_graphs(copy, events, spark=None):
    job = copy.job()
    for model in job.models if isinstance(job.models, list) else [job.models]:
        whole = tide.read(events).graph(model, every=job.every, samples=job.samples)
        assert edge_rows(tide.open_graph(copy.state, model, spark)) == edge_rows(whole)


def assert_carried_on(copy, spark=None):
    """The third part has been added to the first two, and the report has the times of all three."""
    events = pd.concat(copy.case.parts)
    assert_equals_one_run(copy, events)
    assert_same_graphs(copy, events, spark)
    assert "q" in pd.read_parquet(copy.out / "changes")
    assert copy.inspected()["events_read"] == len(events)
    assert not (copy.out / "_staging").exists()


@copies([*IN_MEMORY, *on_both_engines("landing", "kafka")])
def test_a_state_opens_and_is_left_as_it_is(copy):
    events = pd.concat(copy.case.parts[:2])
    facts = copy.inspected()
    assert (facts["commit"], facts["events_read"], facts["late_events"]) == (2, len(events), 0)
    assert facts["last_run"]["rows"] == len(copy.case.parts[1])
    assert_same_graphs(copy, events)
    assert contents(copy.folder) == contents(FROZEN / copy.name)


@copies(IN_MEMORY)
def test_a_state_carries_on_and_ignores_the_batches_that_it_has_seen(copy):
    rows = [copy.job().run(part, batch_id=number).record["rows"] for number, part in enumerate(copy.case.parts)]
    assert rows == [0, 0, len(copy.case.parts[2])]
    assert_carried_on(copy)


@copies(["local/default", "spark/window"])
def test_a_state_carries_on_on_spark(copy, spark):
    copy.job().run(copy.case.parts[2], batch_id=2, spark=spark)
    assert_carried_on(copy, spark)


def times_in_report(out):
    return [moment["time"] for moment in json.loads((out / "_report.json").read_text())["moments"]]


@copies([*on_both_engines("default", "window", "own", "landing", "kafka"), "local/stateless"])
def test_old_times_stay_in_the_tables_and_in_the_report(copy):
    frozen, (*old, new) = FROZEN / copy.name / "reports", copy.case.parts
    if copy.state.exists():
        # The last old time is open, so it is published again. The first is not, as no event here is late.
        copy.job().run(new[new["time"] == new["time"].max()])
        kept = 1
    else:
        copy.job(state=None, start=3).run(pd.concat([*old, new[new["time"] == 2]]))
        kept = 2
    for name in table_names(frozen):
        was, now = in_interactions(frozen) if name == "katz" else table(frozen, name), table(copy.out, name)
        times = was["time"].unique()[:kept]
        was, now = was[was["time"].isin(times)], now[now["time"].isin(times)]
        pd.testing.assert_frame_equal(now[was.columns], was)
    before, after = times_in_report(frozen), times_in_report(copy.out)
    assert len(before) == 2 and after[:-1] == before
    assert (copy.out / "report.html").read_bytes() != (frozen / "report.html").read_bytes()


@copies(["local/stateless"])
def test_a_folder_without_a_state_takes_a_run_over_more_events(copy):
    events = pd.concat(copy.case.parts)
    copy.job(state=None).run(events)
    assert_equals_one_run(copy, events)


@copies(["spark/cut-off"])
def test_a_run_with_nothing_new_finishes_publishing(copy):
    (staged,) = (copy.out / "_staging").iterdir()
    tables = {name: data for name, data in contents(staged).items() if name.endswith(".parquet")}
    assert len(tables) == 3 and copy.job().run(copy.case.parts[1], batch_id=1).record["rows"] == 0
    assert tables.items() <= contents(copy.out).items() and not staged.exists()
    assert times_in_report(copy.out) == [1, 2]
    assert_equals_one_run(copy, pd.concat(copy.case.parts[:2]))


@copies(on_both_engines("landing"))
def test_the_first_run_starts_warm(copy):
    """Katz's state was on another scale, and that of a user's program is stored under another Python's bytecode."""
    events = pd.concat(copy.case.parts[:2])
    aside = pd.DataFrame({"src": ["x"], "dst": ["y"], "time": [events["time"].max()]})  # hardly moves the other scores
    warm = copy.job().run(aside).latest
    cold = copy.case.job().run(pd.concat([events, aside])).latest
    steps = {
        (found["model"], name): (count, expected["summary"][name])
        for found, expected in zip(warm, cold, strict=True)
        for name, count in found["summary"].items()
        if name == "pagerank.iterations" and found["model"].startswith("decay")
    }
    assert steps and all(started_warm < started_cold for started_warm, started_cold in steps.values()), steps


def scale_of(out):
    """Whether each time of Katz is in interactions, where no score is below the degree."""
    katz, degree = (table(out, name).groupby("time")["mean"].sum() for name in ("katz", "degree"))
    return set((katz >= degree.reindex(katz.index)).tolist())


@copies(["local/default"])
@pytest.mark.parametrize("with_state", [True, False])
def test_katz_is_rescaled_once_and_never_in_part_wherever_the_run_is_killed(copy, with_state):
    events = pd.concat(copy.case.parts)

    def run():
        copy.job().run(copy.case.parts[2], batch_id=2) if with_state else copy.job(state=None, start=3).run(events)

    for steps in itertools.count():
        shutil.rmtree(copy.folder)
        shutil.copytree(FROZEN / copy.name, copy.folder)
        with killed_after(steps) as killed:
            run()
        if (copy.out / "katz").exists():
            assert len(scale_of(copy.out)) == 1
        run()
        first = table(copy.out, "katz").query("time == 1")
        if not with_state:
            pd.testing.assert_frame_equal(first, in_interactions(FROZEN / copy.name / "reports").query("time == 1"))
        assert scale_of(copy.out) == {True}
        ranking = json.loads((copy.out / "_report.json").read_text())["moments"][0]["rankings"]["katz"]
        assert max(ranking.values()) == pytest.approx(first["mean"].max(), rel=1e-5)
        if not killed:
            break
    assert steps > 20


@copies(["local/default"])
def test_a_backfill_waits_for_an_old_run_that_is_yet_to_be_published(copy):
    deliver(copy.out / "_staging/0a1b2c3d-00000003-0123456789ab", "plan.json", copy.case.parts[0])
    with pytest.raises(tide.InputError, match="with its state='once'"):
        copy.job(state=None).run(pd.concat(copy.case.parts))
    assert scale_of(copy.out) == {False}


def as_if_written_here(copy):
    """Make the copy's record of files name its own landing folder, as after an upgrade in place."""
    (record,), (manifest,) = copy.state.glob("data/*/consumed.parquet"), copy.state.glob("manifests/*")
    files = pq.read_table(record)
    paths = pc.replace_substring(files["path"], f"{WRITTEN_AT}/{copy.name}", str(copy.folder.resolve()))
    files = files.set_column(files.schema.get_field_index("path"), "path", paths.cast(pa.string()))
    pq.write_table(files, record, write_page_checksum=True)
    stored = json.loads(manifest.read_text())
    stored["sizes"][stored["consumed"]] = record.stat().st_size
    manifest.write_text(json.dumps(stored))


@copies(on_both_engines("landing"))
@pytest.mark.parametrize("old_files", ["in place", "deleted"])
def test_only_the_new_landing_file_is_read(copy, old_files):
    landing = copy.folder / "landing"
    as_if_written_here(copy) if old_files == "in place" else shutil.rmtree(landing)
    deliver(landing, "2.csv", copy.case.parts[2])
    assert [copy.job().run(landing).record["rows"] for _ in range(2)] == [len(copy.case.parts[2]), 0]
    assert_carried_on(copy)


@copies(on_both_engines("landing"))
def test_landing_files_that_have_moved_do_not_count_again(copy):
    """They are either known by their rows, or refused until they are marked as read."""
    landing = copy.folder / "landing"
    old = sorted(landing.iterdir())
    deliver(landing, "2.csv", copy.case.parts[2])
    before = contents(copy.folder)
    try:
        copy.job().run(landing)
    except tide.InputError as refusal:
        assert "mark_read=" in str(refusal) and contents(copy.folder) == before
        copy.job(mark_read=old).run(landing)
    assert_carried_on(copy)


@pytest.mark.services
@copies(on_both_engines("kafka"))
def test_a_topic_is_read_from_the_stored_offsets(copy):
    assert copy.inspected()["offsets"] == {"mentions": {"0": 21, "1": 21, "2": 20, "3": 20}}
    with Cluster() as cluster:
        for part in copy.case.parts:
            cluster.send(as_json(part))
        assert [copy.job().run(cluster.url).record["rows"] for _ in range(2)] == [len(copy.case.parts[2]), 0]
    assert_carried_on(copy)


@pytest.mark.services
@copies(["local/kafka"])
def test_a_state_with_offsets_alone_comes_to_know_its_topic(copy):
    with Cluster() as cluster, Cluster() as other:
        for part in copy.case.parts[:2]:
            cluster.send(as_json(part))
        assert copy.job().run(cluster.url).record["rows"] == 0
        other.send(as_json(copy.case.parts[2]) * 5)
        with pytest.raises(tide.InputError, match="another cluster"):
            copy.job().run(other.url)


@pytest.mark.services
@copies(["local/kafka"])
def test_a_state_with_offsets_alone_goes_by_timestamps_after_a_truncation(copy):
    first, second, third = copy.case.parts
    ran = int(1000 * pd.Timestamp(copy.inspected()["last_run"]["started"]).timestamp())
    with Cluster() as cluster:
        for part, timestamp in ((first, ran - 60_000), (second[:20], ran - 1), (third[:8], ran + 600_000)):
            cluster.send(as_json(part), timestamp=timestamp)
        assert copy.job(skip_lost_offsets=True).run(cluster.url).record["rows"] == 8
    assert_same_graphs(copy, pd.concat([first, second, third[:8]]))


@copies(["local/default", "spark/cut-off"])
def test_a_vertex_is_erased_and_the_job_carries_on(copy):
    vertex = str(copy.case.parts[0]["dst"].mode()[0])
    assert tide.forget(vertex, state=copy.state, out=copy.out).events
    copy.job().run(copy.case.parts[2], batch_id=2)
    assert all(vertex not in set(table(copy.out, name)["vertex"]) for name in table_names(copy.out)[:-1])
    assert_same_graphs(
        copy, pd.concat(copy.case.parts).loc[lambda rows: (rows[["src", "dst"]].astype(str) != vertex).all(axis=1)]
    )


@copies(["spark/window"])
def test_a_state_is_migrated(copy):
    shorter = tide.Window(1)
    done = tide.migrate(copy.state, copy.folder / "new", shorter)
    wanted = tide.read(pd.concat(copy.case.parts[:2])).graph(shorter, every=copy.job().every)
    assert done.exact_from["window 1"] <= done.time
    assert edge_rows(tide.open_graph(copy.folder / "new")) == edge_rows(wanted)
