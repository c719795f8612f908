"""Every constant of the automatic method that was chosen by measurement.

A change to one is judged by benchmarks/cluster_quality.py and cluster_unknown.py, over all groups.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """A share is of the rows' weight, or of their total variance, unless its comment says more."""

    # The sample
    drawn_rows: int = 20_000
    rows_per_cluster: int = 30  # drawn and kept, if that makes more
    least_rows: int = 4000  # kept of a table, or else `rows_per_column` of it
    rows_per_column: int = 25
    extreme_share: float = 0.002  # At most this share, or `extreme_rows` rows, may be extreme:
    extreme_rows: int = 3
    extreme_reach: float = 2.5  # that is, so many times as far out as all the other rows.
    least_rows_per_cluster: int = 4  # With fewer left, no row is called extreme.

    # Rare groups, and very many small ones
    rare_share: float = 0.01  # at most, of a rare group; or `least_part` of an even share
    rare_rows: int = 10  # distinct ones, at least
    rare_gap: float = 3.0  # in standard deviations of the rows on either side, across the gap
    island_gap: float = 3.0  # In a shape, a gap so many times the spacing comes before any size.
    many_groups: int = 50  # From so many clusters,
    small_group: int = 20  # of at most so many wide rows in the mean, single rows are joined
    tight_group: float = 0.6  # if a row's nearest is within this share of the usual distance.
    empty_band: float = 1.2  # the ratio of the distances between which hardly any neighbour lies
    largest_island: float = 0.1  # among very many

    # The recipe
    flag_share: float = 1 / 3  # in two-valued columns, from which the rows are categories,
    set_size_spread: float = 0.1  # unless they are wide and their counts of flags vary by this much
    least_spread: float = 0.3  # of the mean spread; a column of numbers is not raised further
    shape_share: float = 0.85  # in the first three components of a shape
    shape_rest: float = 0.01  # the most in any other
    hollow_volume: float = 2.0  # Rows are so many times as sparse in a hollow as on either side,
    hollow_share: float = 0.03  # and in a shape, this share of the midpoints fall in one.
    striped_share: float = 0.2  # of the rows, from which a column's rounding makes stripes
    few_levels: int = 4  # So few stripes may be groups.
    length_spread: float = 0.25  # of the rows' spread, by which the lengths of vectors may differ
    diffuse_share: float = 0.5  # The first `table_components` of words hold less than this.
    table_components: int = 40
    vector_components: int = 100
    tie_break: float = 0.03  # the size of the columns beside a kernel's components

    # The graph and its hierarchy
    neighbors: int = 15
    near_neighbors: int = 5  # They set the width over which links fade, so tiny clusters show.
    link_width: float = 1.3  # of their mean distance beyond the nearest
    least_link_width: float = 0.1  # of all the neighbours'
    smoothing_steps: int = 8
    refine_rounds: int = 10
    level_rounds: int = 3  # of refining, each time that half of the groups are joined
    moved_share: float = 0.6  # of the rows that would gain by moving, in a round
    most_micro: int = 200  # micro-clusters, or three for each cluster
    fewest_micro: int = 30
    micro_rows: int = 8  # their least mean size
    micro_rounds: int = 2  # of Lloyd's algorithm

    # The candidates
    restarts: int = 10  # of k-means++, for up to ten clusters
    restart_rows: int = 1000
    core_neighbor: int = 3  # whose distance measures how sparse a place is
    least_part: float = 0.25  # of an even share; a smaller branch of a tree is no cluster
    least_community: float = 0.02  # in its place, for a network

    # The selection. A candidate's cost must be below its threshold times the least earlier cost.
    cut_floor: float = 0.001  # Cuts below this are equally good.
    mixture_threshold: float = 2.5  # It ignores the graph, so it needs only to be plausible.
    most_doubt: float = 0.07  # of a mixture. Rows without gaps mostly give 0.13 or more.
    smoothed_threshold: float = 1.5
    gap_threshold: float = 0.65  # Where clusters overlap, the tree finds cuts of 0.7 to 0.8.
    graph_threshold: float = 0.7
    strict_threshold: float = 0.55  # in its place, for vectors and under a linear kernel
    rows_threshold: float = 0.3  # for a boundary of nearest rows, which is slow in many columns
    wide_gap: float = 1.45  # the margin of the tree's gaps, from which they overrule the cut,
    same_share: float = 0.98  # unless they agree with it on this much

    # Limits
    forced_share: float = 0.05  # If limits must move more, the clusters are compact ones,
    most_forced_share: float = 0.25  # though up to this, wide rows keep their own
    own_threshold: float = 0.8  # if those then pass this threshold.
    balance_rounds: int = 6  # of moving their rows along the graph,
    balance_steps: int = 120  # by walks of this length
    most_shapes: int = 20  # With more clusters, limits get no such walks, nor a search for shapes.

    # The count
    coverage_power: float = 6.0  # in the merit of a level of the graph's hierarchy
    valley_ratio: float = 0.6  # of the lower peak. Two clusters are joined if the density between
    valley_errors: float = 0.5  # them is so many standard errors above that.
    examined_levels: int = 3  # of Ward's hierarchy, for valleys
    lasting_level: float = 3.0  # Shapes that are not round give levels of up to 2.8.
    ridge_depth: float = -0.2  # A "valley" below this is the middle of one cluster.
    sure_valleys: float = 2.5  # standard errors, for a level to count,
    telling_valleys: float = 4.0  # and for valleys alone to show that there are clusters
    least_region: int = 20  # rows of a dense region, and a thousandth more of all the rows
    least_association: float = 0.2  # by which a component must pass that of shuffled categories
    least_conductance: float = 0.005  # Levels below this are equally good.
    null_chance: float = 0.6  # the log ratio to the null model's conductance that may be chance
    shape_chance: float = 0.42  # in its place, for a shape,
    network_chance: float = 0.15  # and for a network

    # The suggested levels
    level_powers: tuple[float, ...] = (2.0, 6.0, 20.0)  # of the coverage, each of which gives one
    suggested_lifetime: float = 2.0  # from which a level of round clusters is one too
    level_ratio: float = 1.2  # the least between two counts

    # Outliers and memberships. A row's outlier score is its mean distance to some kept rows.
    reference_neighbors: int = 10
    reference_cells: int = 2**20  # the most that a model keeps, unless that leaves too few rows
    fewest_references: int = 500
    least_sparse_region: int = 15  # rows, or a two-hundredth of them
    least_background: float = 0.15  # of even noise. Less shows as the tail of the scores.
    peak_ratio: float = 1.3  # by which a region's scores must rise before it meets another
    clean_outlier_share: float = 0.02  # at most, of Gaussian clusters. Less misses more noise.
    least_outlier_ratio: float = 1.3  # to the median score. A grid's edge has 1.25.
    outlier_among_copies: float = 2.0  # times the least score of a row with few copies
    valley_width: float = 0.3  # of the interquartile range, on either side
    usual_margins: float = 4.0  # times the typical one, beyond which a row says nothing of overlap
    overlap_rounds: int = 30  # of expectation maximisation
    reach_rows: int = 200  # on which the clusters' own scores are measured
    reach_spreads: float = 3.5  # of their logarithm, from which a row's membership is doubted

    # The boundaries
    own_covariance_share: float = 0.7  # The rest is the clusters' common covariance,
    sphere_share: float = 0.15  # and this much of that is a sphere's.
    linear_sphere_share: float = 0.3
    most_covariance_cells: int = 200_000  # in all the clusters' own; with more they share one
    most_topic_cells: int = 2**24  # in the means of words, where they outnumber the components
    mixture_rounds: int = 10
    mixture_reach: int = 6  # clusters in which a row has a part
    kept_ratio: float = 0.5  # A row is dropped if its cluster is this much nearer than any other.
    most_missed: float = 0.03  # of each cluster, by a boundary that is plain enough

    # Updates
    move_price: float = 3.0  # The log of the cost must fall by this times the share of rows moved,
    least_gain: float = 0.05  # and by this much more.
    most_settled: int = 300  # With more clusters, the earlier boundary always stays.
    plain_loss: float = 0.01  # of the rows, that a plainer boundary may misplace
    loyalty: float = 0.25  # of the median margin, by which a row's previous cluster is favoured
    emptied_share: float = 0.1  # of its earlier share, at which a cluster has nearly emptied
    novel_share: float = 0.015  # of the rows, beyond the usual, that must fit no earlier cluster

    # Known labels
    point_size: float = 1.5  # of the points among the features, where the smoothed ones' is 1
    least_trust: float = 0.7  # the least size of the unguided clusters among them
    trusted_cost: float = 0.03  # At this cost their size is 1.
    walk_steps: int = 50
    walk_floor: float = 0.1  # of the mean visits, which every row is given


TUNING = Tuning()
