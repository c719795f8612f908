"""The constants of the search for compact groups, as judged by benchmarks/cluster_limits.py."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Most of these trade time for a lower sum of squares."""

    search_rows: int = 2000  # on which starts are compared, or `search_rows_per_group` for each
    search_rows_per_group: int = 40
    search_work: float = 1.5e7  # about the scores of all the trials
    most_trials: int = 12
    fresh_starts: int = 2  # trials that start afresh. The others move some centres.
    groups_per_move: int = 15  # Such a trial moves up to one centre for so many groups.
    load_effort: float = 8.0  # times the work and the trials, where there are loads
    load_rounds: int = 6  # of annealing and moving the centres
    overshoot: float = 1.7  # of the step from a centre to its rows' mean
    search_gain: float = 2e-3  # A run ends after two rounds that gain less than this share.
    final_gain: float = 1e-4  # the same, for the last run
    most_group_rounds: int = 100

    # Territories
    most_starts: int = 4  # of the whole search
    territory_rows: int = 10_000  # The starts × the sites stay below this, but for one start.
    territory_effort: float = 3.0  # in place of `load_effort`, for each start
    least_load: float = 1e-3  # share of the mean load that is added to each place's weight
    loyalty: float = 10.0  # the cost of moving a unit of load, in mean squared distances
    row_loyalty: float = 0.1  # A place that moves is charged for so many mean loads more.


TUNING = Tuning()
