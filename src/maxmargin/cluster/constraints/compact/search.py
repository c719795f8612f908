"""Lloyd's algorithm within a limit, from several starts, with centres moved out of poor places."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.compact.points import WeightedPoints
from maxmargin.cluster.constraints.compact.starts import bisect, relocate
from maxmargin.cluster.constraints.compact.tuning import TUNING
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.packing import FIRST_ROOM, Packer
from maxmargin.cluster.constraints.relaxation import Relaxed, UnitRelaxation


@dataclass(frozen=True)
class Groups:
    """Where a run of Lloyd's algorithm ended."""

    centres: FloatArray
    relaxed: Relaxed
    squares: FloatArray  # of each group
    n_rounds: int

    @property
    def cost(self) -> float:
        return float(self.squares.sum())


def find_groups(
    weighted: WeightedPoints, limit: Limit, start: IntArray, seed: int, effort: float = 1.0
) -> Groups:
    """Search on a sample, then refine on all the rows. `start` labels them without the limit."""
    rng, k, n_rows = np.random.default_rng(seed), len(limit.lower), len(start)
    centres = weighted.means(start, np.zeros((k, weighted.points.shape[1])))
    size = max(TUNING.search_rows, TUNING.search_rows_per_group * k)
    if n_rows < 2 * size:
        return _search(weighted, limit, centres, effort, rng)
    rows = np.sort(rng.choice(n_rows, size, replace=False))
    best = _search(weighted.select(rows), limit.select(rows), centres, effort, rng)
    relaxation = UnitRelaxation(limit, weighted.fixed_labels, rng)
    return _lloyd(weighted, relaxation, best.centres, None, TUNING.final_gain)


def pack_groups(
    weighted: WeightedPoints, packer: Packer, start: IntArray, seed: int, effort: float
) -> tuple[FloatArray, IntArray]:
    """Return centres and labels that meet all the packer's limits."""
    groups = find_groups(weighted, packer.limits[0].tightened(FIRST_ROOM), start, seed, effort)
    centres, labels, least = groups.centres, None, np.inf
    for _ in range(TUNING.load_rounds):
        labels = packer.pack(weighted.scorer(centres), labels)
        centres = weighted.means(labels, centres)
        last, least = least, weighted.squares(labels, centres).sum()
        if least >= (1 - TUNING.final_gain) * last:
            break
    assert labels is not None
    return centres, labels


def _search(
    weighted: WeightedPoints,
    limit: Limit,
    centres: FloatArray,
    effort: float,
    rng: np.random.Generator,
) -> Groups:
    """Try a few new starts, then move centres of the best groups, until the work is spent."""
    k, relaxation = len(centres), UnitRelaxation(limit, weighted.fixed_labels, rng)
    is_fixed = np.bincount(weighted.fixed_labels + 1, minlength=k + 1)[1:] > 0

    def bisected(targets: FloatArray) -> FloatArray:
        labels = bisect(weighted.points, limit.amounts, targets + 1e-300, rng)
        return weighted.means(labels, centres)

    # Without room, the limits alone say how large each group is, and the given start is far off.
    is_tight = limit.upper.sum() < 1.1 * limit.amounts.sum() and not is_fixed.any()
    start = bisected(limit.upper) if is_tight else centres
    best = _lloyd(weighted, relaxation, start, None, TUNING.search_gain)
    rounds_left = effort * TUNING.search_work / (len(relaxation.rows) * (k + 100) + 100_000)
    for trial in range(int(effort * TUNING.most_trials)):
        labels, prices = best.relaxed.labels, None
        if trial < TUNING.fresh_starts and not is_fixed.any():
            start = bisected(limit.totals(labels))
        else:
            # A negative price marks a full group, whose rows must go further.
            prices, sizes = best.relaxed.prices, np.bincount(labels, minlength=k)
            needs = best.squares + sizes * (prices.max() - prices) / 2
            needs = np.where(is_fixed, np.inf, needs + 1e-300)
            count = int(rng.integers(1, 2 + k // TUNING.groups_per_move))
            start = relocate(weighted.points, labels, best.centres, needs, count, rng)
        found = _lloyd(weighted, relaxation, start, prices, TUNING.search_gain)
        best = min(best, found, key=lambda groups: groups.cost)
        if (rounds_left := rounds_left - found.n_rounds) <= 0:
            break
    return _lloyd(weighted, relaxation, best.centres, best.relaxed.prices, TUNING.final_gain)


def _lloyd(
    weighted: WeightedPoints,
    relaxation: UnitRelaxation,
    centres: FloatArray,
    prices: FloatArray | None,
    least_gain: float,
) -> Groups:
    """Run Lloyd's algorithm within the limit. Over-relaxed centres reach a lower cost."""
    relaxed = Relaxed(weighted.fixed_labels, np.zeros(len(centres)) if prices is None else prices)
    best, n_idle = None, 0
    for n_rounds in range(1, TUNING.most_group_rounds + 1):
        relaxed = relaxation.solve(weighted.scorer(centres), relaxed)
        means = weighted.means(relaxed.labels, centres)
        found = Groups(means, relaxed, weighted.squares(relaxed.labels, means), n_rounds)
        n_idle = 0 if best is None or found.cost < (1 - least_gain) * best.cost else n_idle + 1
        best = found if best is None or found.cost < best.cost else best
        if n_idle == 2:
            break
        overshoots = n_idle == 0 and n_rounds > 1
        centres = centres + TUNING.overshoot * (means - centres) if overshoots else means
    assert best is not None
    return replace(best, n_rounds=n_rounds)
