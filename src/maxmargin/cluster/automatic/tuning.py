"""Every constant of the automatic method that was chosen by measurement.

A change to one is judged by benchmarks/cluster_quality.py, over all its groups of sets.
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
    wild_share: float = 0.002  # At most this share, or `wild_rows` rows, may be wild:
    wild_rows: int = 3
    wild_reach: float = 2.5  # that is, so many times as far out as all the other rows.
    tame_rows_per_cluster: int = 4  # With fewer left, no row is called wild.

    # The description
    flag_share: float = 1 / 3  # in two-valued columns, from which the rows are categories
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

    # The graph
    neighbors: int = 15
    near_neighbors: int = 5  # They set the width over which links fade, so tiny clusters show.
    link_width: float = 1.3  # of their mean distance beyond the nearest
    least_link_width: float = 0.1  # of all the neighbours'
    smoothing_steps: int = 8
    refine_rounds: int = 10
    level_rounds: int = 3  # of refining, at each level of joined pieces but the last
    moved_share: float = 0.6  # of the rows that would gain by moving, in a round

    # The proposals
    restarts: int = 10  # of k-means++, for up to ten clusters
    restart_rows: int = 1000
    core_neighbor: int = 3  # whose distance measures how sparse a place is
    least_piece: float = 0.25  # of an even share; a smaller branch of the tree is not cut off
    spare_pieces: int = 100  # linked, besides three for each cluster
    piece_rounds: int = 2  # of Lloyd's algorithm
    piece_rows: int = 10  # the least mean size
    least_linked: float = 0.25  # of an even share; a smaller piece is an island
    merge_factor: float = 0.7  # the share of the pieces that one level of joining leaves

    # The choice. A way's bar is the multiple of the least earlier cost that its own must be under.
    cut_floor: float = 0.001  # Cuts below this are equally good.
    mixture_bar: float = 2.5  # Its boundary ignores the graph, so it needs only to be plausible.
    smoothed_bar: float = 1.5
    wide_gap: float = 1.45  # the margin of the tree's gaps, from which they overrule the cut
    same_share: float = 0.98  # If the gaps agree with the cut on this much, the cut stands.
    gap_bar: float = 0.65  # Where clusters overlap, the tree finds cuts of 0.7 to 0.8.
    linked_bar: float = 0.7
    linked_vectors_bar: float = 0.55
    linked_rows_bar: float = 0.3
    most_doubt: float = 0.07  # of a mixture. Rows without gaps mostly give 0.13 or more.
    forced_share: float = 0.05  # If limits must move more, the clusters are compact ones,
    most_forced_share: float = 0.25  # though up to this, wide rows keep their own
    own_bar: float = 0.8  # if those then pass this bar.
    balance_rounds: int = 6  # of moving their rows along the graph,
    balance_steps: int = 120  # by walks of this length
    most_shapes: int = 20  # With more clusters, limits get no such walks, nor a search for shapes.

    # The count
    most_pieces: int = 600  # of a hierarchy, which can then show half as many clusters
    fewest_pieces: int = 12
    round_piece_rows: int = 4  # the least mean size, in Ward's
    examined_levels: int = 3  # of Ward's hierarchy, for valleys
    lasting_level: float = 3.0  # Shapes that are not round give levels of up to 2.8.
    ridge_depth: float = -0.2  # A "valley" below this is the middle of one cluster.
    sure_valleys: float = 2.5  # standard errors, for a level to count,
    telling_valleys: float = 4.0  # and for valleys alone to show that there are clusters
    shape_chance: float = 0.42  # the log ratio of leaks that a shape needs
    cloud_chance: float = 1.3  # times that which a view needs, for other rows
    explained_ratio: float = 1.15  # by which categories must beat their shuffled columns
    lattice_rows: int = 100  # distinct ones, below which the cuts of categories are not judged
    least_leak: float = 0.005  # Leaks below this are equally good.
    least_region: int = 20  # rows, and a thousandth more of all the rows
    region_neighbor: int = 15  # whose distance measures how sparse a place is
    cut_aversion: float = 4.0  # More gives fewer topics.

    # Outliers and memberships. A row's remoteness is its mean distance to its nearest references.
    reference_neighbors: int = 10
    reference_cells: int = 2**20  # the most that a model keeps, unless that leaves too few rows
    fewest_references: int = 500
    least_sparse_region: int = 15  # rows, or a two-hundredth of them
    peak_ratio: float = 1.3  # by which a region's remoteness must rise before it meets another
    clean_outlier_share: float = 0.02  # at most, of Gaussian clusters. Less misses more noise.
    least_outlier_ratio: float = 1.3  # to the median remoteness. A grid's edge has 1.25.
    outlier_among_copies: float = 2.0  # times the least remoteness of a row with few copies
    valley_width: float = 0.3  # of the interquartile range, on either side
    usual_margins: float = 4.0  # times the typical one, beyond which a row says nothing of overlap
    overlap_rounds: int = 30  # of expectation maximisation
    reach_rows: int = 200  # on which the clusters' own remoteness is measured
    reach_spreads: float = 3.5  # of its logarithm, from which a row's membership is doubted
    exemplars: int = 5

    # The boundaries
    own_covariance_share: float = 0.7  # The rest is the clusters' common covariance,
    sphere_share: float = 0.15  # and this much of that is a sphere's.
    linear_sphere_share: float = 0.3
    most_covariance_cells: int = 200_000  # in all the clusters' own; with more they share one
    most_topic_cells: int = 2**24  # in the means of words, where they outnumber the components
    mixture_rounds: int = 10
    mixture_reach: int = 6  # clusters in which a row has a part
    kept_ratio: float = 0.5  # A row is dropped if its cluster is this much nearer than any other.

    # Known labels
    point_size: float = 1.5  # of the points among the features, where the smoothed ones' is 1
    least_trust: float = 0.7  # the least size of the unguided clusters among them
    trusted_cost: float = 0.03  # At this cost their size is 1.
    walk_steps: int = 50
    walk_floor: float = 0.1  # of the mean visits, which every row is given
    most_missed: float = 0.03  # of each cluster, by a boundary that is plain enough


TUNING = Tuning()
