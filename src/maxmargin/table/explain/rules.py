"""`cluster_rules`: a small decision tree that mimics a clusterer, read as rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_clusterer

from maxmargin.base.arrays import BoolArray, IntArray
from maxmargin.base.errors import warn
from maxmargin.base.validation import check_number
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.kinds import infer_kind
from maxmargin.table.encoding.plans import ColumnPlan
from maxmargin.table.explain.conditions import Condition, simplify
from maxmargin.table.explain.questions import ask_about
from maxmargin.table.explain.tree import Leaf, grow_leaves
from maxmargin.table.model import TableModel
from maxmargin.table.results.profiles import find_top_words

_GOOD_ACCURACY = 0.8  # Rules that place fewer of the rows rightly are not worth reading.
_RULES_EACH = 3  # for each cluster, in the mean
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

    `cluster_rules` returns it, so you need not import it. Printing it shows the rules.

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
            f"Column {name!r} has cells such as {column.unreadable_cell[:40]!r}. The SQL needs "
            f"them as plain {'dates' if column.dates else 'numbers'}."
            for name, column in used.items()
            if column.unreadable_cell
        ]

    def title(self, cluster: int) -> str:
        """Return a cluster's number, with its name if it has one."""
        if cluster < 0:
            return "-1 (outliers)"
        return f"{cluster} {self.names.get(cluster, '')}".rstrip()

    def verdicts(self) -> list[str]:
        """Say how well the rules do, and where no short rule does well."""
        count, weak = len(self.rules), [c for c, share in self.recall.items() if share < 0.5]
        lines = [
            f"{count} rule(s) place {self.accuracy:.1%} of {self.n_held:,} held-out rows as the "
            "model does."
        ]
        if self.accuracy < _GOOD_ACCURACY:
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
            recall = self.recall.get(cluster)
            found = "" if recall is None else f": the rules find {recall:.0%} of it"
            yield f"Cluster {self.title(cluster)}{found}"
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
        kind = type(model.estimator if isinstance(model, TableModel) else model).__name__
        raise ValueError(f"Rules describe a clusterer's clusters, and this is a {kind}.")
    if max_rules is not None:
        check_number("max_rules", max_rules, least=2, whole=True)
    labels = np.asarray(model.predict(X))
    found = find_rules(model, Columns.of(X), labels, max_rules, random_state)
    for verdict in found.verdicts()[1:]:
        warn(verdict)
    return found


def find_rules(
    model: Any, columns: Columns, labels: IntArray, max_rules: int | None, seed: int
) -> ClusterRules:
    """Return the rules for these labels of a table's rows."""
    if len(labels) < _FEWEST_ROWS:
        raise ValueError(f"Rules need {_FEWEST_ROWS} rows or more, to be judged on some of them.")
    size = min(_MOST_ROWS, _MOST_CELLS // max(len(columns.names), 1))
    rows = np.random.default_rng(seed).permutation(len(labels))[:size]
    columns, labels = columns.take(rows), labels[rows]
    is_held, k = np.arange(len(rows)) % _HELD_ONE_IN == 0, len(np.unique(labels))
    plans, words = _plan(model, columns, np.where(is_held, -1, labels))
    questions = [question for plan in plans for question in ask_about(plan, columns, words)]
    if not questions:
        raise ValueError(
            "Rules need columns of numbers, categories or text, and this model has none."
        )
    train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    leaves = grow_leaves(questions, labels, train, max_rules or _RULES_EACH * k, seed)
    return _judge(leaves, columns.take(held), labels[held], getattr(model, "cluster_names_", {}))


def _judge(
    leaves: list[Leaf], held: Columns, truth: IntArray, names: dict[int, str]
) -> ClusterRules:
    """Turn the leaves into rules, with their figures on the held-out rows."""
    rules, is_right = [], np.zeros(len(truth), bool)
    for cluster, conditions in leaves:
        meets = (rule := Rule(cluster, simplify(conditions), 0.0, None)).holds(held)
        is_right |= meets & (truth == cluster)
        accuracy = float(is_right[meets].mean()) if meets.any() else None
        rules.append(replace(rule, share=float(meets.mean()), accuracy=accuracy))
    return ClusterRules(
        sorted(rules, key=lambda rule: (rule.cluster < 0, rule.cluster, -rule.share)),
        float(is_right.mean()),
        {int(c): float(is_right[truth == c].mean()) for c in np.unique(truth)},
        len(truth),
        dict(names),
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
