"""Thresholds for whole items, from the view scores of items that were held out in training.

Scores are handled as log-odds, where they neither bunch up nor saturate.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cropline_models.errors import InputError

MAX_VIEWS = 1000
MAX_LOG_ODDS = 30.0
"""Scores stop here, so that no score is exactly 0 or 1 and a threshold can lie beyond all."""

FOREIGN_LOG_ODDS = 99.0
"""Stands for a held-out view that was foreign, which no threshold lets pass."""

_MAX_CANDIDATES = 600
_GRID_POINTS = 500
_MIN_TAIL_LOG_ODDS = 0.25

Floats = NDArray[np.float64]


def to_score(log_odds: ArrayLike) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.asarray(log_odds, np.float64))))


def to_log_odds(score: float) -> float:
    return float(np.log(score) - np.log1p(-score))


@dataclass(frozen=True)
class Rule:
    """Reject an item when `k` of its `views` condemn it, within at most one budget."""

    views: int
    k: int = 1
    max_good_lost: float | None = None
    max_bad_passed: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.views <= MAX_VIEWS:
            raise InputError(f"an item can have 1 to {MAX_VIEWS} views, not {self.views}.")
        if not 1 <= self.k <= self.views:
            raise InputError(
                f"k must be from 1 to the number of views, {self.views}, not {self.k}."
            )
        if self.max_good_lost is not None and self.max_bad_passed is not None:
            raise InputError(
                "one threshold can't hold two budgets. Give max-good-lost or max-bad-passed."
            )
        budgets = {"max-good-lost": self.max_good_lost, "max-bad-passed": self.max_bad_passed}
        for name, budget in budgets.items():
            if budget is not None and not 0 < budget < 1:
                raise InputError(
                    f"{name} must be a fraction above 0 and below 1, not {budget:g}. "
                    "For 2%, give 0.02."
                )


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold, and the shares of whole items that it gets wrong among those held out."""

    threshold: float
    good_lost: float
    bad_passed: float | None
    """Unknown to a model that has seen no bad item."""
    extrapolated: bool = False
    """The budget is finer than the held-out items can show, so the threshold lies beyond them."""


class _Side:
    """The good items or the bad ones. An item is a table of log-odds: showings by views."""

    def __init__(self, items: Sequence[Sequence[Sequence[float]]], *, good: bool) -> None:
        self.good = good
        self.item_count = len(items)
        rows: defaultdict[int, list[Sequence[float]]] = defaultdict(list)
        for item in items:
            rows[len(item[0])] += item
        showings = sum(map(len, rows.values()))
        # A table for each number of views. Row r holds every item's r-th worst view, sorted.
        self._tables = [np.sort(np.sort(np.array(table)).T[::-1]) for table in rows.values()]
        self._weight = 1 / showings
        self.mean_views = sum(table.size for table in self._tables) / showings
        every = np.sort(np.concatenate([table.ravel() for table in self._tables]))
        self.log_odds = every[every < FOREIGN_LOG_ODDS]

    def errors(self, candidates: Floats, views: int, k: int) -> Floats:
        """The share of items that each candidate threshold gets wrong."""
        condemned = np.zeros(len(candidates))
        short = []
        for table in self._tables:
            counts = self._counts(table, candidates)
            if len(table) >= views:
                condemned += counts @ _chance_in_sample(len(table), views, k)
            else:
                short.append(counts)
        # How further views relate to those seen is unknown, so take the worse extreme.
        if self.good and short:
            condemned += np.maximum(_if_repeated(short, views, k), _if_independent(short, views, k))
        elif not self.good:
            for counts in short:
                repeated = _if_repeated([counts], views, k)  # With k = 1, always the worse.
                independent = _if_independent([counts], views, k) if k > 1 else repeated
                condemned += np.minimum(repeated, independent)
        return np.clip(condemned if self.good else 1 - condemned, 0, 1).round(12)

    def _counts(self, table: Floats, candidates: Floats) -> Floats:
        """For each candidate, the share of items with 0, 1, 2... views at or above it."""
        items = table.shape[1]
        at_least = [items - np.searchsorted(rank, candidates) for rank in table]
        padded = np.diff(np.array(at_least), axis=0, prepend=items, append=0)
        return np.asarray(-padded.T * self._weight, np.float64)

    def margin(self, rarity: float) -> float:
        """The log-odds beyond the worst score at which mistakes are `rarity` times rarer."""
        ordered = self.log_odds[::-1] if self.good else self.log_odds
        worst = ordered[: max(5, len(ordered) // 4)]
        excess = float(np.abs(worst - worst[-1]).sum())
        scale = max(excess / max(len(worst) - 1, 1), _MIN_TAIL_LOG_ODDS)
        # An exponential tail, widened to a Lomax because so few items leave its scale in doubt.
        items = max(4, self.item_count / 4)
        return scale * items * math.expm1(math.log(rarity) / items)


class Calibration:
    """Answers what a threshold costs, and which threshold meets a budget."""

    def __init__(
        self, good: Sequence[Sequence[Sequence[float]]], bad: Sequence[Sequence[Sequence[float]]]
    ) -> None:
        self._good = _Side(good, good=True)
        self._bad = _Side(bad, good=False) if bad else None
        self._candidates = self._choose_candidates()

    def rates(self, thresholds: Iterable[float], views: int, k: int = 1) -> list[OperatingPoint]:
        """What each threshold costs on a rig with so many views."""
        return self._points(np.array([to_log_odds(score) for score in thresholds]), views, k)

    def curve(self, views: int, k: int = 1) -> list[OperatingPoint]:
        """The whole trade, from the strictest threshold to the most lenient."""
        return self._points(self._candidates, views, k)

    def choose(self, rule: Rule) -> OperatingPoint:
        """Meet the rule's budget; without one, minimise good lost plus bad passed."""
        budgets = [(self._good, rule.max_good_lost), (self._bad, rule.max_bad_passed)]
        side, budget = next((each for each in budgets if each[1] is not None), (None, None))
        if self._bad is None and side is None:
            raise InputError(
                "this model has seen no bad items, so it can't tell how many pass. "
                "Give it max-good-lost instead."
            )
        log_odds, extrapolated = self._meet(side, budget, rule) if side and budget else (0.0, False)
        if self._bad:
            balanced = self._balance(self._bad, rule)
            if side is None or self._buys_nothing(side, self._bad, log_odds, balanced, rule):
                log_odds = balanced
        point = self._points(np.array([log_odds]), rule.views, rule.k)[0]
        return OperatingPoint(point.threshold, point.good_lost, point.bad_passed, extrapolated)

    def _points(self, log_odds: Floats, views: int, k: int) -> list[OperatingPoint]:
        lost = self._good.errors(log_odds, views, k).tolist()
        passed = self._bad.errors(log_odds, views, k).tolist() if self._bad else [None] * len(lost)
        return list(map(OperatingPoint, to_score(log_odds).tolist(), lost, passed))

    def _balance(self, bad: _Side, rule: Rule) -> float:
        """The least sum of the two rates, smoothed so that no single item places the threshold."""
        lowest, highest = float(self._candidates[0]), float(self._candidates[-1])
        candidates, step = np.linspace(lowest, highest, _GRID_POINTS, retstep=True)
        rates = [side.errors(candidates, rule.views, rule.k) for side in (self._good, bad)]
        # Each rate is the distribution of its items' scores, so Silverman's rule gives the width.
        variances = [np.cov(candidates[1:], aweights=np.abs(np.diff(r)), ddof=0) for r in rates]
        items = (self._good.item_count + bad.item_count) / 2
        width = max(np.sqrt(np.mean(variances)) * items**-0.2 / step, 0.1)
        reach = math.ceil(5 * width)
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        total = np.convolve(np.pad(sum(rates), reach, "edge"), kernel / kernel.sum(), "valid")
        best = np.isclose(total, np.min(total), rtol=0, atol=1e-9)
        # Among equally good thresholds, the middle of the widest stretch has most room to spare.
        edges = np.flatnonzero(np.diff(best, prepend=False, append=False))
        low, high = candidates[edges[::2]], candidates[edges[1::2] - 1]
        widest = np.argmax(high - low)
        return float(low[widest] + high[widest]) / 2

    def _meet(self, side: _Side, budget: float, rule: Rule) -> tuple[float, bool]:
        """The threshold that keeps `side` within the budget, and whether it lies beyond the data.

        As in conformal prediction, one more item than was seen is counted as a mistake, which
        makes the budget hold on average for new items.
        """
        draws = max(1, rule.views / side.mean_views) if side.good else 1
        budget_a_draw = -math.expm1(math.log1p(-budget) / draws)
        finest = 1 / (side.item_count + 1)
        extrapolated = budget_a_draw < finest and not math.isclose(budget_a_draw, finest)
        candidates = self._candidates if side.good else self._candidates[::-1]
        errors = side.errors(candidates, rule.views, rule.k)
        if extrapolated:
            margin = side.margin(finest / budget_a_draw)
            beyond = candidates[np.argmin(errors)] + (margin if side.good else -margin)
            log_odds = float(np.clip(beyond, -MAX_LOG_ODDS - 1, MAX_LOG_ODDS + 1))
        else:
            allowed = 1 - (1 - budget) / (1 - finest) ** draws
            log_odds = float(candidates[np.argmax(errors <= max(allowed, errors.min()))])
        return log_odds, extrapolated

    def _buys_nothing(
        self, side: _Side, bad: _Side, met: float, balanced: float, rule: Rule
    ) -> bool:
        """A budget is a ceiling: it is not spent where that buys nothing on the other side."""
        other, safer = (bad, balanced > met) if side.good else (self._good, balanced < met)
        costs = other.errors(np.array([met, balanced]), rule.views, rule.k)
        return bool(safer and costs[1] <= costs[0])

    def _choose_candidates(self) -> Floats:
        """Thresholds just either side of the held-out scores, densest in the mistaken tails."""
        picks = []
        for side in filter(None, (self._good, self._bad)):
            ordered = side.log_odds[::-1] if side.good else side.log_odds
            ranks = np.geomspace(1, len(ordered), _MAX_CANDIDATES // 2).round().astype(int) - 1
            picks.append(ordered[ranks])
        values = np.unique(np.concatenate(picks))
        return np.unique(np.concatenate([values - 1e-4, values + 1e-4]))


def _chance_in_sample(seen: int, views: int, k: int) -> Floats:
    """For 0, 1... condemning views among those seen: the chance of `k` in a sample of `views`."""
    log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, seen + 1)))])

    def log_ways(n: ArrayLike, r: ArrayLike) -> Floats:
        n, r = np.broadcast_arrays(n, r)
        ways = log_factorial[n] - log_factorial[r] - log_factorial[np.abs(n - r)]
        return np.where(r <= n, ways, -np.inf)

    condemning, drawn = np.arange(seen + 1)[:, None], np.arange(k, views + 1)
    ways = log_ways(condemning, drawn) + log_ways(seen - condemning, views - drawn)
    return np.asarray(np.exp(ways - log_ways(seen, views)).sum(axis=1), np.float64)


def _if_repeated(short: Sequence[Floats], views: int, k: int) -> Floats:
    """The share condemned if further views only repeat those seen."""
    shares = [counts[:, math.ceil(k * (counts.shape[1] - 1) / views) :] for counts in short]
    return np.asarray(np.hstack(shares).sum(axis=1))


def _if_independent(short: Sequence[Floats], views: int, k: int) -> Floats:
    """The share condemned if further views are like those of other items, drawn at random."""
    pooled = np.zeros((len(short[0]), max(counts.shape[1] for counts in short)))
    for counts in short:
        pooled[:, : counts.shape[1]] += counts
    share = pooled[0].sum()
    draws = views * share / sum((counts.shape[1] - 1) * counts[0].sum() for counts in short)
    whole, part = int(draws), draws % 1
    pooled = pooled[:, :k]  # Only counts below k matter.
    length = 2 ** ((pooled.shape[1] - 1) * (whole + 1)).bit_length()
    spectrum = np.fft.rfft(pooled / share, length)
    fewer, more = (
        np.fft.irfft(spectrum**power, length)[:, :k].sum(axis=1).round(14).clip(0, 1)
        for power in (whole, whole + 1)
    )
    return np.asarray(share * (1 - fewer ** (1 - part) * more**part), np.float64)
