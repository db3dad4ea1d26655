"""Linear ν-support vector regression of many targets on one matrix, by an interior-point method.

It is libsvm's problem with C = 1 (Chang and Lin 2002): minimise ½|w|² + νnε + Σ max(|y − Xw − b| − ε, 0). libsvm
moves two of 2n dual variables at a time. Mehrotra's predictor-corrector needs only some twenty small linear systems,
which all targets build in one matrix product, and it ends nearer the optimum.
"""

import numpy as np

from trigone.core.arrays import Floats

_GAP = 1e-10  # between the primal and dual objectives, for each constraint


def nu_svr(features: Floats, targets: Floats, nu: Floats) -> Floats:
    """The weights for each row of `targets`, with its `nu`. `features` has a row for each column of `targets`."""
    problem = _Problem(features, targets, nu)
    found = np.empty((len(targets), features.shape[1]))
    active = np.arange(len(targets))
    for _ in range(100):
        problem.advance()
        found[active] = problem.unknowns[:, :-2]
        unconverged = problem.gap() > _GAP
        if not unconverged.any():
            break
        if not unconverged.all():
            active = active[unconverged]
            problem.keep(unconverged)
    return found


class _Problem:
    """The unknowns are (w, b, ε), under `constraints @ unknowns + excess - slack = (y, -y)`.

    `dual` is the multiplier of `slack`, and `1 - dual` that of `excess`. Every iterate is feasible.
    """

    def __init__(self, features: Floats, targets: Floats, nu: Floats) -> None:
        count, width = features.shape
        self.fitted = np.c_[features, np.ones(count)]
        self.constraints = np.c_[np.r_[self.fitted, -self.fitted], np.ones(2 * count)]
        self.upper = np.triu_indices(width + 1)
        self.products = self.fitted[:, self.upper[0]] * self.fitted[:, self.upper[1]]
        self.penalised = np.r_[np.ones(width), 0, 0]
        self.unknowns, self.linear = np.zeros((2, len(targets), width + 2))
        self.linear[:, -1] = nu * count
        bounds = np.c_[targets, -targets]
        self.excess = bounds.clip(0) + 0.1
        self.slack = self.excess - bounds
        self.dual = np.repeat(nu[:, None] / 2, 2 * count, axis=1)

    def keep(self, rows: np.ndarray) -> None:
        for name in ("unknowns", "linear", "excess", "slack", "dual"):
            setattr(self, name, getattr(self, name)[rows])

    def gap(self) -> Floats:
        return _gap(self.dual, self.slack, self.excess)

    def advance(self) -> None:
        dual, slack, excess, gap = self.dual, self.slack, self.excess, self.gap()
        rest = 1 - dual
        slack_rate, excess_rate = slack / dual, excess / rest
        weight = 1 / (slack_rate + excess_rate)
        system = self._system(weight)
        residual = dual @ self.constraints - self.penalised * self.unknowns - self.linear

        def step(to_slack: Floats, to_excess: Floats) -> tuple[Floats, ...]:
            pull = weight * (to_slack - to_excess)
            d_unknowns = np.linalg.solve(system, (pull @ self.constraints + residual)[..., None])[..., 0]
            d_dual = pull - weight * (d_unknowns @ self.constraints.T)
            d_slack, d_excess = to_slack - slack_rate * d_dual, to_excess + excess_rate * d_dual
            falls = (-(d_dual / dual).min(1), (d_dual / rest).max(1), -(d_slack / slack).min(1))
            steepest = np.max([*falls, -(d_excess / excess).min(1)], axis=0)
            return 1 / np.maximum(steepest / 0.995, 1)[:, None], d_unknowns, d_dual, d_slack, d_excess

        length, _, d_dual, d_slack, d_excess = step(-slack, -excess)
        reached = _gap(dual + length * d_dual, slack + length * d_slack, excess + length * d_excess)
        aim = (reached**3 / gap**2)[:, None]
        length, *changes = step((aim - d_dual * d_slack) / dual - slack, (aim + d_dual * d_excess) / rest - excess)
        for values, change in zip((self.unknowns, dual, slack, excess), changes, strict=True):
            values += length * change

    def _system(self, weight: Floats) -> Floats:
        above, below = np.split(weight, 2, axis=1)
        size, (rows, columns) = len(self.penalised), self.upper
        system = np.empty((len(weight), size, size))
        system[:, rows, columns] = system[:, columns, rows] = (above + below) @ self.products
        system[:, -1, :-1] = system[:, :-1, -1] = (above - below) @ self.fitted
        system[:, -1, -1] = weight.sum(axis=1)
        diagonal = np.arange(size)
        # b and ε need not be unique, which would leave the system singular.
        system[:, diagonal, diagonal] = system[:, diagonal, diagonal] * (1 + 1e-14) + self.penalised
        return system


def _gap(dual: Floats, slack: Floats, excess: Floats) -> Floats:
    return (np.vecdot(dual, slack) + np.vecdot(1 - dual, excess)) / (2 * dual.shape[1])
