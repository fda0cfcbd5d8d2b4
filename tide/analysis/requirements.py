"""Checks of an algorithm's options against themselves and against the graph."""

from numbers import Real

from tide.analysis.algorithm import Algorithm
from tide.errors import InputError
from tide.events.values.weights import LARGEST_WEIGHT, SMALLEST_WEIGHT, WEIGHT_RULE
from tide.graph.views import View


def require(holds: bool, algorithm: Algorithm, option: str, what: str) -> None:
    """Refuse an option, saying `what` it must be."""
    if not holds:
        raise InputError(f"{algorithm.name}.{option} must be {what}, not {getattr(algorithm, option)!r}.")


def require_tol(algorithm: Algorithm, tol: float) -> None:
    require(isinstance(tol, Real) and 1e-13 <= float(tol) < 1, algorithm, "tol", "a number from 1e-13 to below 1")


def refuse_negative_weights(algorithm: Algorithm, view: View) -> None:
    if view.traits.negative:
        raise InputError(
            f"{algorithm.name} needs weights that are not negative, but {view.traits.negative}. "
            "The algorithms degree and expected_degree add up such weights, and betweenness, components, "
            "strong_components, core, triangles, clustering and spread ignore weights. Otherwise filter those rows "
            "with --where, or leave out --weight."
        )


def refuse_extreme_weights(least: float, most: float) -> None:
    """Refuse a graph that has a positive weight of `least` or less, or of `most` or more, if that is out of range.

    Reading refuses such weights, but a state from before that check may hold them.
    """
    if 0 < least < SMALLEST_WEIGHT or most > LARGEST_WEIGHT:
        raise InputError(
            f"The stored events have weights of about {most if most > LARGEST_WEIGHT else least:.0e}, but "
            f"{WEIGHT_RULE}. Start a new state from the source: that run names the rows to mend."
        )
