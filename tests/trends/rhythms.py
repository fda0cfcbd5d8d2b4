"""Simulated streams whose true rates are known."""

import numpy as np
import pandas as pd

import tide


def rhythm(batches, depth=0.8):
    """The level of the whole stream in each batch, over days of 24."""
    return 1 + depth * np.sin(2 * np.pi * np.arange(batches) / 24)


def counts_of(rates, rng, noise="gamma", dispersion=0.1):
    """Counts with these means, which vary more than Poisson's in one of several ways."""
    if noise == "gamma":
        return rng.poisson(rates * rng.gamma(1 / dispersion, dispersion, rates.shape))
    if noise == "lognormal":
        variance = np.log1p(dispersion)
        return rng.poisson(rates * rng.lognormal(-variance / 2, variance**0.5, rates.shape))
    if noise == "uneven":  # each vertex has a dispersion of its own
        own = dispersion * rng.uniform(0.1, 3, rates.shape[1])
        return rng.poisson(rates * rng.gamma(1 / own, own, rates.shape))
    assert noise == "clumped"  # three times Poisson's variance
    return rng.poisson(rng.gamma(rates / 2, 2))


def columns_of(counts, rng):
    """Events in which vertex v has `counts[t, v]` sources at time t. One event in five is repeated."""
    time, dst = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), counts.shape[1])
    src = rng.integers(10**6, 10**6 + 50_000, len(dst))
    rows = np.repeat(np.arange(len(dst)), 1 + (rng.random(len(dst)) < 0.2))
    return {"src": src[rows], "dst": dst[rows], "time": time[rows]}


def changes_of(counts, rng):
    return tide.changes(tide.read(columns_of(counts, rng)).history(tide.Snapshot(), every=1))


def popularity(vertices):
    """Sources a batch: a few vertices have many, and most have next to none."""
    return 100 / np.arange(1, vertices + 1)


def eventful(batches=60):
    """Events with a surge or a lull every few batches. Some senders come again and again."""
    rng = np.random.default_rng(0)
    rates = np.outer(rhythm(batches, 0.5), np.full(12, 15.0))
    for number, start in enumerate(range(8, batches, 7)):
        rates[start : start + 3, number] *= 0 if number % 2 else 8
    frame = pd.DataFrame(columns_of(counts_of(rates, rng, dispersion=0.02), rng))
    return frame.assign(src=100 + frame.src % 600)


def detection(rate, factor, trials, rng, vertices=1000, depth=0.8, **noise):
    """The share of trials in which a vertex's change by a `factor` is found within two batches, at any hour."""
    starts = 37 + 5 * np.arange(trials)
    level = rhythm(starts[-1] + 4, depth)
    rates = np.outer(level, np.append(np.full(trials, float(rate)), popularity(vertices)))
    for vertex, start in enumerate(starts):
        rates[:, vertex] *= (np.arange(len(level)) >= start - 37) / level[start : start + 2].mean()
        rates[start:, vertex] *= factor * (np.arange(start, len(level)) < start + 2)
    found = changes_of(counts_of(rates, rng, **noise), rng)
    found = found[(found.change == ("surge" if factor > 1 else "lull")) & (found.vertex < trials)]
    delay = found.time - starts[found.vertex]
    return found[delay.between(1, 2)].vertex.nunique() / trials
