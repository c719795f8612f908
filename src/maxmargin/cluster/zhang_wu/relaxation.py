"""Zhang and Wu's loop (Algorithms 1, 3 and 5): the SVR's objective over mixtures of labellings.

    minimise over μ and θ, each on a simplex:   Σ_p SVR(Σ_k μ_k Y_k[:, p], θ)

The level method solves that for the labellings so far, and the most violated one is then added.
Y and its relabellings average to a constant, which any SVR fits at no cost, so the optimum says
nothing about the clusters. Each step's regression is therefore also rounded to labels.
"""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.constraints.assignment import assign_rows
from maxmargin.cluster.zhang_wu.labellings import (
    Iteration,
    RelaxationSettings,
    encode,
    is_constant,
    mix,
    most_violated,
    split_in_two,
    spread,
)
from maxmargin.cluster.zhang_wu.level import level_step
from maxmargin.optimize.convergence import Convergence, Status
from maxmargin.optimize.cutting_plane.basis import Basis, LinearBasis
from maxmargin.optimize.cutting_plane.solver import CuttingPlaneSVR, SVRFit
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.nodes import Affine, Chain, Clip, Node, Sum

_MAX_CUTS = 1000  # for one regression; more serve a larger C, and a hopeless fit takes longer


def decoder(k: int) -> Node:
    """Return the map from predicted targets to k scores, whose best labels have the least error."""
    if k == 2:
        return Affine(np.array([[-1.0, 1.0]]), np.zeros(2))
    # Beyond the targets' range a prediction gains nothing, but it still breaks ties.
    clipped = Clip(np.full(k, -1.0 / max(k - 1, 1)), np.ones(k))
    return Sum([clipped, Affine(1e-6 * np.eye(k), np.zeros(k))])


@dataclass(frozen=True)
class Candidate:
    """Labels, with regressions that give them, and the integer objective of the two together."""

    labels: IntArray
    fits: list[SVRFit]
    theta: FloatArray
    objective: float
    is_constant: bool  # Then the labels say nothing of the rows.

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better, and any useful candidate is better than a constant one."""
        return self.is_constant, self.objective


class Plane:
    """A lower bound on the objective, for any μ and θ, from one step's duals.

    It keeps the duals, in 16 bits, to find its slopes when labellings or basis vectors are added.
    """

    def __init__(self, duals: FloatArray, shares: FloatArray) -> None:
        self._shares = shares[:, None]
        signs = duals / np.where(self._shares > 0, self._shares, 1.0)
        self._unit = float(np.abs(signs).max()) / 32767 or 1.0
        self._codes = np.rint(signs / self._unit).astype(np.int16)
        self.gains: list[float] = []  # its slope by each labelling's weight
        self.losses: FloatArray = np.empty(0)  # minus its slope by each kernel's weight

    @property
    def duals(self) -> FloatArray:
        return np.asarray(self._codes * self._unit * self._shares)


@dataclass
class Relaxation:
    """The state of the loop. `scales` multiply the kernels, before their weights do."""

    bases: list[Basis]
    scales: FloatArray  # (n_bases,)
    shares: FloatArray  # (n_rows,); sum to 1
    settings: RelaxationSettings
    labellings: list[IntArray]  # each (n_rows,)
    seed: int = 0
    history: list[Iteration] = field(default_factory=list)
    was_cut_short: bool = False  # whether some regression stopped at its limit

    def __post_init__(self) -> None:
        self.k = len(self.settings.bounds.lower)
        self.mu = np.full(len(self.labellings), 1.0 / len(self.labellings))
        self.theta = np.full(len(self.bases), 1.0 / len(self.bases))
        n_columns = 1 if self.k == 2 else self.k
        # With several clusters most targets are alike, so their median would leave a plane w = 0.
        is_centred = self.k > 2 and all(isinstance(basis, LinearBasis) for basis in self.bases)
        # Relaxed and whole labels need different cuts, so each has solvers of its own.
        self._relaxed, self._whole = (
            [
                CuttingPlaneSVR(self.bases, self.shares, self.settings.C, is_centred)
                for _ in range(n_columns)
            ]
            for _ in range(2)
        )
        self._planes: list[Plane] = []
        self._ranks: list[int] = []
        self._upper, self._tried = np.inf, set[bytes]()
        self._first_spread = spread(encode(self.labellings[0], self.k), self.shares) or 1.0
        self.answer: Candidate | None = None
        self._best = np.inf

    def run(self) -> Convergence:
        """Alternate the level method and the most violated labelling. The gap is relative."""
        settings, rng = self.settings, np.random.default_rng([self.seed, 1])
        status: Status = "max_iter"
        gap = np.inf
        with stage("Relaxing the labels"):
            while len(self.history) < settings.max_iter:
                self.descend()
                duals = self._last_duals
                labels = most_violated(duals, settings.bounds, rng)
                violation = self._last_gain - float(np.vdot(duals, encode(labels, self.k)))
                # No objective is negative, so the gap is at most the upper bound.
                gap = min(violation, self._upper) / (self.history[0].objective or 1.0)
                is_known = any(np.array_equal(labels, known) for known in self.labellings)
                if gap <= settings.label_tol or is_known:
                    status = "converged"
                    break
                self._add_labelling(labels)
        return Convergence(status, len(self.history), gap)

    def descend(self) -> None:
        """Run the level method over the labellings so far, until its step is short."""
        while len(self.history) < self.settings.max_iter:
            if self._planes and self.history[-1].n_labellings < len(self.labellings):
                self._move()  # The inherited planes already say where a new labelling leads.
            self._evaluate()
            if self._move(record=True) <= self.settings.step_tol:
                return

    def _evaluate(self) -> None:
        targets = mix(self.mu, self.labellings, self.k)
        fits = self._regress(self._relaxed, targets)
        duals = np.column_stack([fit.duals for fit in fits])
        self._planes.append(plane := Plane(duals, self.shares))
        plane.gains += [float(np.vdot(duals, encode(y, self.k))) for y in self.labellings]
        self._last_duals, self._last_gain = duals, float(np.vdot(duals, targets))
        self._objective = sum(fit.objective for fit in fits)
        self._upper = min(self._upper, self._objective)
        self._norm = spread(targets, self.shares) / self._first_spread
        self._round(fits)

    def _move(self, record: bool = False) -> float:
        """Take a level step, and return its squared length."""
        ranks = [basis.rank for basis in self.bases]
        for plane in self._planes:
            # Planes must be measured in the whole of the present span.
            if len(plane.losses) == 0 or ranks != self._ranks:
                duals = self._last_duals if plane is self._planes[-1] else plane.duals
                columns = np.ascontiguousarray(duals.T)
                lengths = [sum(np.sum(b.project(u) ** 2) for u in columns) for b in self.bases]
                plane.losses = self.scales * np.array(lengths) / 2
        self._ranks = ranks
        planes = np.array([np.append(plane.gains, -plane.losses) for plane in self._planes])
        point, split = np.append(self.mu, self.theta), len(self.mu)
        moved, lower = level_step(planes, point, split, self._upper, self.settings.level)
        self.mu, self.theta = moved[:split], moved[split:]
        if record:
            self.history.append(
                Iteration(split, self._objective, lower, self._upper, self._norm, self._best)
            )
        return float(np.sum((moved - point) ** 2))

    def _add_labelling(self, labels: IntArray) -> None:
        self.labellings.append(labels.astype(np.min_scalar_type(self.k)))
        if self.settings.inherit:
            self.mu, targets = np.append(self.mu, 0.0), encode(labels, self.k)
            for plane in self._planes:
                plane.gains.append(float(np.vdot(plane.duals, targets)))
        else:
            self.mu = np.full(len(self.labellings), 1.0 / len(self.labellings))
            self._planes, self._upper = [], np.inf

    def _regress(
        self, solvers: list[CuttingPlaneSVR], targets: FloatArray, give_up: float = np.inf
    ) -> list[SVRFit]:
        """Fit each column, and stop early once their sum must pass `give_up`."""
        fits = []
        for solver, y in zip(solvers, np.ascontiguousarray(targets.T), strict=True):
            fits.append(
                solver.solve(y, self.theta * self.scales, self.settings.tol, _MAX_CUTS, give_up)
            )
            self.was_cut_short |= not fits[-1].convergence.converged
            if (give_up := give_up - fits[-1].objective) < 0:
                break
        return fits

    def _round(self, fits: list[SVRFit]) -> None:
        """Round a step's regressions to labels, and keep them if they are the answer."""
        candidate, answer = self._candidate(fits), self.answer
        labels = candidate.labels
        digest = hashlib.sha256(labels.tobytes()).digest()
        is_mixture = np.count_nonzero(self.mu) > 1
        if self.settings.keep_best and is_mixture and digest not in self._tried:
            # Mixed targets are nearer to 0 than ±1, so fit the rounded labels themselves too.
            self._tried.add(digest)
            threshold = np.inf if answer is None or answer.is_constant else answer.objective
            refits = self._regress(self._whole, encode(labels, self.k), threshold)
            if len(refits) == len(fits) and sum(fit.objective for fit in refits) < threshold:
                candidate = min(candidate, self._candidate(refits), key=lambda each: each.rank)
        if answer is None or candidate.rank < answer.rank or not self.settings.keep_best:
            self.answer = candidate
        self._best = min(self._best, candidate.objective)

    def _candidate(self, fits: list[SVRFit]) -> Candidate:
        predictions = np.column_stack([fit.predictions for fit in fits])
        bounds = self.settings.bounds
        labels = split_in_two(predictions[:, 0], bounds) if self.k == 2 else None
        if labels is None:
            source = ArraySource(decoder(self.k)(predictions), n_jobs=1)
            labels = assign_rows(
                source, Chain(), bounds, keep_ties_whole=True, seed=self.seed
            ).labels
        loss = float(np.sum(self.shares @ np.abs(encode(labels, self.k) - predictions)))
        objective = sum(fit.penalty for fit in fits) + self.settings.C * loss
        return Candidate(labels, fits, self.theta, objective, is_constant(predictions, self.shares))
