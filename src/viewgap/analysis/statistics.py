"""The few statistics that the analyses use. Each is None where the data cannot support it."""

import math
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev

import numpy as np

from viewgap.spec.files import Record

FEWEST = 3
"""Values for an interval, a t-test or a correlation. Two points always lie on a line."""
ROUNDING = 1e-9
"""A spread or a lead under this comes from arithmetic, not from the data."""


class Spread(Record):
    count: int
    mean: float
    sd: float | None
    """The sample standard deviation, with count - 1 degrees of freedom."""
    least: float
    most: float


class Correlation(Record):
    count: int
    pearson: float | None
    spearman: float | None


def complete(values: Iterable[float | None]) -> list[float] | None:
    """The values, unless one is missing: a mean of the rest would be of something else."""
    listed = list(values)
    known = [value for value in listed if value is not None]
    return known if known and len(known) == len(listed) else None


def mean(values: Iterable[float | None]) -> float | None:
    known = complete(values)
    return None if known is None else fmean(known)


def spread(values: Sequence[float]) -> Spread:
    sd = stdev(values) if len(values) > 1 else None
    return Spread(count=len(values), mean=fmean(values), sd=sd, least=min(values), most=max(values))


def ratio(signal: float, noise: float | None) -> float | None:
    return None if noise is None or noise < ROUNDING else signal / noise


def interval(values: Sequence[float]) -> tuple[float, float] | None:
    """Student's 95% interval for the mean of independent values."""
    from scipy.special import stdtrit

    error = _standard_error(values)
    if error is None:
        return None
    half = float(stdtrit(len(values) - 1, 0.975)) * error
    return fmean(values) - half, fmean(values) + half


def t_test(differences: Sequence[float]) -> float | None:
    """The two-sided p of a paired t-test."""
    error = _standard_error(differences)
    return None if error is None else _two_sided(fmean(differences) / error, len(differences) - 1)


def sign_test(differences: Sequence[float]) -> float | None:
    """The one-sided p of so many positive differences, or more. Zeros do not count."""
    signs = [value > 0 for value in differences if value != 0]
    count = len(signs)
    ways = sum(math.comb(count, k) for k in range(sum(signs), count + 1))
    return ways / (1 << count) if signs else None


def correlation(x: Sequence[float], y: Sequence[float]) -> Correlation:
    spearman = None if (pearson := _pearson(x, y)) is None else _pearson(_ranks(x), _ranks(y))
    return Correlation(count=len(x), pearson=pearson, spearman=spearman)


def correlation_test(of: Correlation) -> float | None:
    """The two-sided p of Pearson's r, for independent points."""
    if of.pearson is None:
        return None
    if abs(of.pearson) == 1:
        return 0.0
    return _two_sided(of.pearson * math.sqrt((of.count - 2) / (1 - of.pearson**2)), of.count - 2)


def _standard_error(values: Sequence[float]) -> float | None:
    if len(values) < FEWEST or (sd := stdev(values)) < ROUNDING:
        return None
    return sd / math.sqrt(len(values))


def _two_sided(t: float, freedom: int) -> float:
    from scipy.special import stdtr

    return 2 * float(stdtr(freedom, -abs(t)))


def _pearson(x: Sequence[float], y: Sequence[float]) -> float | None:
    if len(x) < FEWEST or min(np.std(x), np.std(y)) < ROUNDING:
        return None
    return float(np.corrcoef(x, y)[0, 1])


def _ranks(values: Sequence[float]) -> list[float]:
    """Equal values share the mean of their ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return list((counts.cumsum() - (counts - 1) / 2)[which])
