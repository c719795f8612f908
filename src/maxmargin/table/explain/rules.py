"""`cluster_rules`: a small decision tree that mimics a clusterer, read as rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_clusterer
from sklearn.tree import DecisionTreeClassifier

from maxmargin.base.arrays import BoolArray, IntArray
from maxmargin.base.errors import warn
from maxmargin.base.validation import check_number
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.kinds import infer_kind
from maxmargin.table.encoding.plans import ColumnPlan
from maxmargin.table.explain.conditions import Condition, simplify
from maxmargin.table.explain.questions import Question, ask_about
from maxmargin.table.model import TableModel
from maxmargin.table.results.profiles import find_top_words

GOOD = 0.8  # of the rows, that rules must place rightly to be worth reading
_RULES_EACH, _DEPTH = 3, 7  # rules for each cluster in the mean, and questions on the way to one
_LEAST_GAIN = 0.01  # of a mean cluster's rows, that a further rule must set right
_HELD_ONE_IN, _FEWEST_ROWS = 4, 8
_MOST_ROWS, _MOST_CELLS = 50_000, 2 * 10**7


@dataclass(frozen=True)
class Rule:
    """Rows that meet all the conditions go to `cluster`. The figures are of the held-out rows."""

    cluster: int
    conditions: Sequence[Condition]
    share: float  # of the rows, that meet it
    accuracy: float | None  # the share of those that the model puts in that cluster

    def holds(self, columns: Columns) -> BoolArray:
        each = (condition.holds(columns) for condition in self.conditions)
        return np.asarray(np.logical_and.reduce([np.ones(len(columns), bool), *each]))

    def sql(self) -> str:
        return " AND ".join(each.sql() for each in self.conditions) or "1 = 1"

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions)) or "every row"


@dataclass(frozen=True)
class ClusterRules:
    """Short rules that come near to a clusterer. Every row meets exactly one.

    Attributes
    ----------
    rules : list
        By cluster, the largest first. Each has its `cluster`, the `share` of the held-out rows that
        meet it, and its `accuracy` on those, or None if there are none. `str` gives its words.
    accuracy : float
        The share of the held-out rows that the rules put where the model does.
    recall : dict of int to float
        That share among each cluster's held-out rows.
    n_held : int
        The number of held-out rows.
    names : dict of int to str
        The names of any clusters that have one.
    """

    rules: list[Rule]
    accuracy: float
    recall: dict[int, float]
    n_held: int
    names: dict[int, str]

    def predict(self, X: Any) -> IntArray:
        """Return the cluster that the rules give each row of a table."""
        labels = np.full(len(columns := Columns.of(X)), -1)
        for rule in self.rules:
            labels[rule.holds(columns)] = rule.cluster
        return labels

    def to_sql(self) -> str:
        """Return one `CASE` expression in standard SQL, which gives the same numbers."""
        last = max(self.rules, key=lambda rule: rule.share)
        lines = [
            f"  WHEN {rule.sql()} THEN {rule.cluster}"
            for rule in self.rules
            if rule is not last or len(self.rules) == 1
        ]
        return "\n".join(["CASE", *lines, f"  ELSE {last.cluster}", "END"])

    def sql_cautions(self) -> list[str]:
        """Name the columns whose cells a database would not read as they were read here."""
        used = {each.column.name: each.column for rule in self.rules for each in rule.conditions}
        return [
            f"Column {name!r} has cells such as {column.oddity[:40]!r}. The SQL needs them as "
            f"plain {'dates' if column.dates else 'numbers'}."
            for name, column in used.items()
            if column.oddity
        ]

    def title(self, cluster: int) -> str:
        """Return a cluster's number, with its name if it has one."""
        return (
            "-1 (outliers)" if cluster < 0 else f"{cluster} {self.names.get(cluster, '')}".rstrip()
        )

    def verdicts(self) -> list[str]:
        """Say how well the rules do, and where no short rule does well."""
        count, weak = len(self.rules), [c for c, share in self.recall.items() if share < 0.5]
        lines = [
            f"{count} rule(s) place {self.accuracy:.1%} of {self.n_held:,} held-out rows as the "
            "model does."
        ]
        if self.accuracy < GOOD:
            lines.append(
                "No short rules describe these clusters well. Use the model to place rows."
            )
        elif weak:
            listed = ", ".join(map(self.title, weak[:10])) + ", ..." * (len(weak) > 10)
            lines.append(f"No short rule finds half of the rows of cluster(s) {listed}.")
        return lines

    def lines(self) -> Iterator[str]:
        """Yield the lines of `str`."""
        yield from self.verdicts()
        for cluster in dict.fromkeys(rule.cluster for rule in self.rules):
            recall = (
                f": the rules find {self.recall[cluster]:.0%} of it"
                if cluster in self.recall
                else ""
            )
            yield f"Cluster {self.title(cluster)}{recall}"
            for rule in (rule for rule in self.rules if rule.cluster == cluster):
                right = "" if rule.accuracy is None else f", {rule.accuracy:.0%} right"
                yield f"  {rule}  [{rule.share:.1%} of the rows{right}]"

    def __str__(self) -> str:
        return "\n".join(self.lines())


def cluster_rules(
    model: Any, X: Any, *, max_rules: int | None = None, random_state: int = 0
) -> ClusterRules:
    """Return a few short rules for each cluster, in the table's own columns and units.

    A decision tree learns the model's clusters from three quarters of the rows, and the other
    quarter judges its rules. It warns if they place under 80% of those rightly.

    Parameters
    ----------
    model : fitted clusterer
        A `TableModel`, a pipeline or a bare clusterer, with `predict`.
    X : table
        Rows that the model can take. Columns without names are `column_1` and so on.
    max_rules : int, default=None
        The most rules in all. None is three for each cluster. Rules that gain little are left out.
    random_state : int, default=0
        Seeds the choice of the held-out rows.

    Examples
    --------
    >>> from maxmargin import MaxMarginClustering, TableModel, cluster_rules
    >>> table = {"spend": [10, 12, 15, 18] * 5 + [80, 90, 95] * 4}
    >>> model = TableModel(MaxMarginClustering(2, random_state=0)).fit(table)
    >>> [(rule.cluster, str(rule)) for rule in cluster_rules(model, table).rules]
    [(0, 'spend <= 50'), (1, 'spend > 50')]
    """
    if not (hasattr(model, "__sklearn_tags__") and is_clusterer(model)):
        raise ValueError(f"Rules describe a clusterer's clusters, and this is a {_kind(model)}.")
    if max_rules is not None:
        check_number("max_rules", max_rules, least=2, whole=True)
    labels = np.asarray(model.predict(X))
    found = find_rules(model, Columns.of(X), labels, max_rules, random_state)
    for verdict in found.verdicts()[1:]:
        warn(verdict)
    return found


def _kind(model: Any) -> str:
    return type(model.estimator if isinstance(model, TableModel) else model).__name__


def find_rules(
    model: Any, columns: Columns, labels: IntArray, max_rules: int | None, seed: int
) -> ClusterRules:
    """Return the rules for these labels of a table's rows."""
    if len(labels) < _FEWEST_ROWS:
        raise ValueError(f"Rules need {_FEWEST_ROWS} rows or more, to be judged on some of them.")
    size = min(_MOST_ROWS, _MOST_CELLS // max(len(columns.names), 1))
    rows = np.random.default_rng(seed).permutation(len(labels))[:size]
    columns, labels = replace(columns, cells=columns.cells.take(rows), positions=rows), labels[rows]
    is_held, k = np.arange(len(rows)) % _HELD_ONE_IN == 0, len(np.unique(labels))
    plans, words = _plan(model, columns, np.where(is_held, -1, labels))
    questions = [question for plan in plans for question in ask_about(plan, columns, words)]
    if not questions:
        raise ValueError(
            "Rules need columns of numbers, categories or text, and this model has none."
        )
    paths = _grow(questions, labels, np.flatnonzero(~is_held), max_rules or _RULES_EACH * k, seed)
    held, truth = (
        replace(columns, cells=columns.cells.filter(is_held), positions=rows[is_held]),
        labels[is_held],
    )
    rules, is_right = [], np.zeros(len(truth), bool)
    for cluster, conditions in paths:
        meets = (rule := Rule(cluster, simplify(conditions), 0.0, None)).holds(held)
        is_right |= meets & (truth == cluster)
        accuracy = float(is_right[meets].mean()) if meets.any() else None
        rules.append(replace(rule, share=float(meets.mean()), accuracy=accuracy))
    return ClusterRules(
        sorted(rules, key=lambda rule: (rule.cluster < 0, rule.cluster, -rule.share)),
        float(is_right.mean()),
        {int(c): float(is_right[truth == c].mean()) for c in np.unique(truth)},
        len(truth),
        dict(getattr(model, "cluster_names_", {})),
    )


def _plan(model: Any, columns: Columns, labels: IntArray) -> tuple[Sequence[ColumnPlan], list[str]]:
    """Return the plans of the model's columns, and the words that mark its clusters."""
    if isinstance(model, TableModel):
        words = find_top_words(model.encoder_, columns, labels, int(labels.max()) + 1)
        return model.encoder_.columns, sorted({word for own in words for word in own})
    plans = []
    for index, name in enumerate(columns.names):
        values, is_other = columns.try_numbers(index)
        if not is_other.any() and not np.isnan(values).all():
            plans.append(ColumnPlan(name, "number", fill=float(np.nanmedian(values))))
        elif infer_kind(columns, index)[0] == "category":
            plans.append(ColumnPlan(name, "category"))
    return plans, []


def _grow(
    questions: list[Question], labels: IntArray, rows: IntArray, most: int, seed: int
) -> list[tuple[int, list[Condition]]]:
    """Return the cluster and the conditions of each leaf of a pruned tree.

    The tree sees each value's rank, which its float32 holds exactly.
    """
    ranks = np.empty((len(rows), len(questions)), np.float32, order="F")
    for column, question in zip(ranks.T, questions, strict=True):
        column[:] = np.unique(question.values[rows], return_inverse=True)[1]
    k = len(np.unique(labels))
    depth = max(_DEPTH, k.bit_length() + 4)
    model = DecisionTreeClassifier(max_leaf_nodes=8 * most, max_depth=depth, random_state=seed)
    tree = model.fit(ranks, labels[rows]).tree_
    errors = tree.n_node_samples * (1 - tree.value[:, 0].max(axis=1))
    price = max(_LEAST_GAIN * len(rows) / k, 0.5)
    while (is_split := _prune(tree, errors, price)).sum() >= most:
        price *= 1.05

    def leaves(
        node: int, own: IntArray, path: list[Condition]
    ) -> Iterator[tuple[int, list[Condition]]]:
        if not is_split[node]:
            yield int(model.classes_[tree.value[node, 0].argmax()]), path
            return
        question, is_left = (
            questions[tree.feature[node]],
            ranks[own, tree.feature[node]] <= tree.threshold[node],
        )
        values = question.values[rows[own]]
        left, right = question.split(float(values[is_left].max()), float(values[~is_left].min()))
        yield from leaves(tree.children_left[node], own[is_left], [*path, left])
        yield from leaves(tree.children_right[node], own[~is_left], [*path, right])

    return list(leaves(0, np.arange(len(rows)), []))


def _prune(tree: Any, errors: Any, price: float) -> BoolArray:
    """Mark the splits of the subtree with the least errors + price × leaves."""
    costs, is_split = errors + price, np.zeros(tree.node_count, bool)
    inner = np.flatnonzero(tree.children_left >= 0)  # A child comes after its parent.
    children = np.column_stack([tree.children_left, tree.children_right])
    for node in inner[::-1]:
        is_split[node] = (below := costs[children[node]].sum()) < costs[node]
        costs[node] = min(costs[node], below)
    for node in inner:
        is_split[children[node]] &= is_split[node]
    return is_split
