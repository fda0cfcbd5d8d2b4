"""Users' vertex programs."""

import math
import traceback
from types import ModuleType

import networkx as nx
import numpy as np
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events
from tide.programs.program import code_of

GAIN = 1.0


def snapshot(src, dst, weight=None):
    columns = {"src": src, "dst": dst, "time": [0] * len(src)} | ({"weight": weight} if weight else {})
    return tide.read(columns, weight="weight" if weight else None).graph(tide.Snapshot(), every=1)


def plain_means(scores):
    return scores.samples().mean(axis=1).to_dict()


def means(scores):
    return scores.to_pandas().set_index("vertex")["mean"].to_dict()


class Walks(tide.VertexProgram):
    alpha: float = 0.01

    def message(self, state, vertex):
        return state + 1

    def update(self, state, total, vertex):
        return self.alpha * total


class Hops(tide.VertexProgram):
    combine, dtype, partial, ascending = "min", int, "reached", True
    sources: tuple = ()

    def initial(self, vertex):
        return 0 if vertex.value else self.infinity

    def update(self, state, total, vertex):
        return min(state, total + 1)


class Least(tide.VertexProgram):
    combine, direction = "min", "both"

    def initial(self, vertex):
        return vertex.id

    def update(self, state, total, vertex):
        return min(state, total)


class Paths(tide.VertexProgram):
    dtype = int

    def update(self, state, total, vertex):
        return total + 1


def test_katz_as_a_program_is_katz():
    graph = tide.read(random_events(text=True)).graph(every=1)
    assert means(Walks()(graph)) == pytest.approx(plain_means(tide.katz(graph, alpha=0.01)), rel=2e-4, abs=1e-6)


def test_integer_hops_add_to_infinity_and_ignore_weights():
    graph = tide.read(random_events(weighted=True), weight="weight").graph(tide.Decay(0.5), every=1)
    ours, theirs = Hops(sources=[7, 14])(graph).to_pandas(), tide.distance(graph, [7, 14], weight=False).to_pandas()
    assert ours["mean"].isna().any()
    assert ours.drop(columns="low").equals(theirs.drop(columns="low"))


def test_intervals_follow_the_size_of_a_programs_values():
    table = Walks(alpha=1e-6)(tide.read(random_events()).graph(every=1)).top(3)
    assert (table["high"] < 1.2 * table["mean"]).all()


def test_a_state_that_stays_infinite_is_shown_so():
    class Plain(Hops):
        partial = None

    graph = tide.read({"src": [1, 3], "dst": [2, 1], "time": [0, 0]}).graph(every=1)
    scores = Plain(sources=1)(graph)
    assert (scores.name, means(scores)) == ("plain", {1: 0, 2: 1, 3: math.inf})


def test_vertex_id_is_the_integer_id_and_tells_text_ids_apart():
    big = 2**40 + 1
    assert means(Least()(snapshot([big, 10, -3], [big + 2, 9, 9]))) == {big: big, big + 2: big, 10: -3, 9: -3, -3: -3}
    graph = tide.read(random_events(text=True, events=25)).graph(tide.Window(4), every=1)
    groups = Least()(graph).to_pandas().groupby("mean")["vertex"].agg(frozenset)
    assert len(groups) > 1
    assert set(groups) == set(map(frozenset, oracles.weak(oracles.lanes(graph)[0])))


def test_integer_states_take_whole_weights_and_refuse_others():
    assert means(Paths()(snapshot([1, 2], [2, 3], [3, 5]))) == {1: 1, 2: 4, 3: 21}
    with pytest.raises(tide.InputError, match="weights are not whole"):
        Paths()(snapshot([1], [2], [0.5]))
    with pytest.raises(tide.InputError, match="overflows"):
        Paths()(snapshot(list(range(50)), list(range(1, 51)), [3] * 50))


def test_a_program_may_slice_an_array():
    table = np.array([1.0, 2.0, 4.0])

    class Sliced(tide.VertexProgram):
        def update(self, state, total, vertex):
            return table[1:3].sum()

    graph = tide.read({"src": [1], "dst": [2], "time": [0]}).graph(tide.Snapshot(), every=1)
    assert Sliced()(graph).to_pandas()["mean"].tolist() == [6, 6]


def test_helpers_globals_and_constants_are_read_as_they_are_at_each_run(monkeypatch):
    settings, table = ModuleType("settings"), np.array([100.0])
    settings.bonus = lambda: 1000

    def boosted(vertex):
        return GAIN * vertex.in_degree + table[0] + settings.bonus()

    class Helped(tide.VertexProgram):
        offset = 10

        def update(self, state, total, vertex):
            return sum([boosted(vertex), self.offset])

    graph = snapshot([1, 2], [3, 3])
    first, functions = Helped().warm_key, code_of(Helped()).functions
    assert means(Helped()(graph))[3] == 1112
    assert code_of(Helped()).functions is functions
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    table[0], settings.bonus = 200, lambda: 2000
    assert means(Helped()(graph))[3] == 2214
    assert Helped().warm_key != first


def test_classes_of_one_name_do_not_share_a_warm_state():
    def named_alike(factor):
        class Own(tide.VertexProgram):
            warm = True

            def update(self, state, total, vertex):
                return factor * total + 1

        return Own()

    assert named_alike(0.1).warm_key == named_alike(0.1).warm_key != named_alike(0.2).warm_key


def test_a_warm_state_of_another_precision_is_a_start_like_any_other():
    class WarmState(Walks):
        warm = in_place = True

    graph = tide.read(random_events()).graph(tide.Decay(0.99), every=1, samples=16)
    WarmState()(graph)
    later = graph.advance(tide.read({"src": [1], "dst": [2], "time": [12]}))
    assert means(WarmState(tol=1e-9)(later)) == pytest.approx(
        plain_means(tide.katz(later, alpha=0.01, tol=1e-9)), rel=1e-8
    )


def test_a_slow_cycle_is_not_taken_for_settled_when_a_fast_part_rests():
    """The loop's first change is below what a fast rate would allow, and its total is far outside `tol`."""

    class Leaky(tide.VertexProgram):
        def initial(self, vertex):
            return 0.9995 / (1 - 0.97) if vertex.id == 0 else 0

        def update(self, state, total, vertex):
            return 0.97 * total + 1

    assert means(Leaky()(snapshot([0, 1, 2], [0, 2, 3])))[0] == pytest.approx(1 / 0.03, rel=1e-4)


@pytest.mark.parametrize(
    ("program", "why"),
    [(Walks(alpha=1.0, max_steps=50), "after 50 steps it still changes"), (Walks(alpha=9.0), "no longer finite")],
)
def test_a_program_that_does_not_converge_says_so(program, why):
    with pytest.raises(tide.ConvergenceError, match=why):
        program(snapshot([1, 2], [2, 1]))


def test_an_exception_has_the_users_line_and_absent_vertices_raise_none():
    class Picky(tide.VertexProgram):
        def update(self, state, total, vertex):
            if vertex.in_degree + vertex.out_degree == 0 or vertex.id == 99:
                raise ArithmeticError("not this one")
            return 1

    assert Picky()(tide.read(random_events()).graph(tide.Decay(0.3), every=1)).to_pandas()["mean"].min() < 1
    with pytest.raises(ArithmeticError, match="not this one") as caught:
        Picky()(snapshot([1], [99]))
    assert 'raise ArithmeticError("not this one")' in "".join(traceback.format_exception(caught.value))


class Misspelt(tide.VertexProgram):
    def update(self, state, total, vertex):
        return total / vertex.degre


class Silent(tide.VertexProgram):
    def update(self, state, total, vertex):
        if total > 0:
            return total


class Short(tide.VertexProgram):
    def update(self, total):
        return total


class Mixed(Hops):
    def initial(self, vertex):
        return 0 if vertex.value else math.inf


class Foreign(tide.VertexProgram):
    def initial(self, vertex):
        return len(nx.Graph())


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (Misspelt(), r"Unknown attribute 'degre'(.|\n)*return total / vertex.degre"),
        (Silent(), "a number on every path"),
        (Short(), r"\(self, state, total, vertex\)"),
        (Mixed(sources=1), "self.infinity"),
        (Foreign(), r"len\(nx.Graph"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_mistake_is_shown_in_the_users_file(program, said):
    with pytest.raises(tide.InputError, match=said) as caught:
        program(snapshot([1], [2]))
    assert "test_programs.py" in str(caught.value)
    assert "sweep" not in str(caught.value)
    assert len(str(caught.value)) < 1500


@pytest.mark.services
def test_programs_and_personalised_pagerank_run_by_block(spark):
    frame = random_events(text=True, events=150)
    here, there = (
        tide.read(frame, spark=on).graph(every=1, samples=16, plan=plan)
        for on, plan in ((None, "auto"), (spark, "block"))
    )
    for algorithm in (Hops(sources="v7"), Least(), lambda graph: tide.pagerank(graph, sources="v7", damping=0.4)):
        assert means(algorithm(there)) == pytest.approx(means(algorithm(here)), rel=2e-4, abs=1e-5, nan_ok=True)


def test_a_fact_that_is_not_read_by_name_is_refused_and_never_zero():
    class ByPlace(tide.VertexProgram):
        def update(self, state, total, vertex):
            return vertex[1]

    with pytest.raises(tide.InputError, match=r"(?s)ByPlace.update.*by name"):
        ByPlace()(tide.read({"src": [1], "dst": [2], "time": [0]}).graph(every=1))


def test_an_option_may_have_any_name_that_the_manual_does_not_use():
    class Scaled(tide.VertexProgram):
        precision: float = 2.0
        code: int = 3
        options: int = 5

        def update(self, state, total, vertex):
            return self.precision * self.code * self.options * vertex.in_degree

    graph = tide.read({"src": [1], "dst": [2], "time": [0]}).graph(every=1)
    assert Scaled(precision=0.5)(graph).top(1)["mean"].tolist() == [7.5]
    with pytest.raises(tide.InputError, match="option named run"):

        class Clashing(tide.VertexProgram):
            run: int = 1


def test_a_synchronous_program_is_right_although_it_says_that_it_settles_at_once():
    class Reach(tide.VertexProgram):
        settles_at_once, steps = True, 2

        def message(self, state, vertex):
            return state + 1

    graph = tide.read({"src": range(1, 100), "dst": [0] * 99, "time": [0] * 99}).graph(tide.Snapshot(), every=1)
    assert Reach()(graph).top(1)["mean"].tolist() == [99]
