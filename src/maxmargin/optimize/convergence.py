"""What every solver says about its own answer."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["converged", "max_iter", "stalled"]


@dataclass(frozen=True)
class Convergence:
    """How a solver ended."""

    status: Status
    n_iter: int
    gap: float  # the distance left to the optimum, in the measure that the solver documents

    @property
    def converged(self) -> bool:
        return self.status == "converged"
