import math

import numpy as np
import pytest

import tide
from tide.models import Clock


@pytest.mark.parametrize(
    ("decay", "chance"),
    [
        (tide.Decay(0.6), lambda age: 0.6**age),
        (tide.Decay(half_life=3), lambda age: 0.5 ** (age / 3)),
        (tide.Decay(lambda age: np.where(age < 2, 1, 0.2)), lambda age: 1 if age < 2 else 0.2),
        (tide.Decay(np.poly1d([0.3])), lambda age: 0.3),
        (tide.Decay(power=2), lambda age: (1 + age) ** -2),
        (tide.Decay([0.9, 0.4, 0.4]), lambda age: [0.9, 0.4, 0.4, 0][min(age, 3)]),
        (tide.Decay(lambda age: 1 / (1 + math.exp(age - 3))), lambda age: 1 / (1 + math.exp(age - 3))),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_one_sample_holds_each_age_with_its_chance(decay, chance):
    count, ages = 4000, np.arange(8)
    events = tide.read({"src": np.tile(np.arange(count), 8), "dst": ages.repeat(count), "time": -ages.repeat(count)})
    edges = events.graph(decay, every=1, samples=16).edges
    shares = np.bincount(edges["dst"][[mask[0] & 8 > 0 for mask in edges["mask"]]], minlength=8) / count
    expected = np.array([chance(age) for age in ages.tolist()])
    assert (abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / count)).all()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        *(({"p": p}, "above 0 and at most 1") for p in (0, 1.1, -0.5, math.nan, "0.8", [], ["a"])),
        ({"p": [0.5, 0.6]}, "may not rise"),
        ({"p": [1, -0.1]}, "at age 1"),
        ({"p": lambda age: 2 - age}, "at age 0"),
        ({"p": lambda age: 1 - age / 10}, "at age 11"),
        ({"p": lambda age: math.nan}, "probability"),
        ({"p": lambda age: None}, "a number"),
        ({"p": lambda age: 1 / age}, "at age 0"),
        ({"p": lambda age: [1, 0.5][age]}, "at age 2"),
        ({"p": lambda age: 0.5 if age == 700 else 0.1}, "at age 700"),
        ({"power": 0}, "positive"),
        ({"half_life": "-1d"}, "half-life"),
        ({"p": 0.5, "power": 1}, "just one"),
    ],
)
def test_an_invalid_decay_is_refused(given, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.Decay(**given)


def test_a_rise_at_a_great_age_is_refused_when_events_reach_it():
    decay = tide.Decay(lambda age: 0.9 if age == 5001 else 0.5)
    with pytest.raises(tide.InputError, match="may not rise"):
        tide.degree(tide.read({"src": [1, 1], "dst": [2, 2], "time": [0, 5001]}).graph(decay, every=1))


def test_the_horizon_is_where_the_chance_falls_below_one_in_ten_thousand():
    decays = [tide.Decay(0.8), tide.Decay(power=2.1), tide.Decay([1, 0.5]), tide.Decay(1)]
    assert [decay.age_below(1e-4, Clock.of(1)) for decay in decays] == [42, 80, 2, None]


def test_a_half_life_is_the_same_in_any_batches():
    decay = tide.Decay(half_life="3d")
    assert [decay.chance(np.array([age]), Clock.of(every))[0] for every, age in (("1d", 3), ("1h", 72))] == [0.5, 0.5]
    with pytest.raises(tide.InputError, match="unit"):
        decay.check(Clock.of(1))


def test_different_decays_have_different_labels():
    decays = [tide.Decay(0.5), tide.Decay([0.5]), tide.Decay(power=0.5), tide.Decay(half_life=0.5), tide.Decay(1)]
    decays += [tide.Decay(half_life=1), tide.Decay(half_life="1d")]
    assert len({decay.label for decay in decays}) == len(decays)
