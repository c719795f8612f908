"""Each row's earlier cluster, from a column of the table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import IntArray
from maxmargin.table.columns import fold
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.targets import read_labels

OUTLIER_NAME = "(outlier)"
_MOST_CLUSTERS = 10_000


@dataclass(frozen=True)
class Previous:
    """An assignment of a table's rows."""

    labels: IntArray  # -1 for a row that had no cluster
    k: int
    names: dict[int, str]


def read_previous(
    table: TableSource, name: str, k: int | None, names: Mapping[int, str] | None = None
) -> Previous:
    """Read a column of numbers or names. `names` are a saved model's, whose clusters it must name.

    Numbers that count from 0 are the clusters' own. Any other values become their names.
    """
    parts = table.map(partial(_column, table.head.find(name)), "Reading the previous clusters")
    column = replace(table.head, cells=pa.concat_tables(parts), positions=None)
    cells, has_value = read_labels(column, 0, np.empty(0, np.int64))
    values, places = np.unique(cells, return_inverse=True)
    texts = [str(value) for value in values if str(value) not in ("-1", OUTLIER_NAME)]
    if not texts:
        raise ValueError(f"Column {name!r} gives no row a cluster.")
    if names is None:
        k, names = _name_clusters(name, texts, k)
    assert k is not None
    numbers = {str(number): number for number in range(-1, k)} | {OUTLIER_NAME: -1}
    numbers |= {fold(text): number for number, text in names.items()}
    if unknown := [text for text in texts if fold(text) not in numbers]:
        raise ValueError(
            f"Column {name!r} has {unknown[0][:40]!r}, which is neither the number nor the name of "
            f"one of the model's {k} clusters. Empty the cell for a new row."
        )
    labels = np.full(len(column), -1, np.int32)
    labels[has_value] = np.array([numbers[fold(str(value))] for value in values])[places]
    return Previous(labels, k, dict(names))


def _column(index: int, block: TableBlock) -> pa.Table:
    return block.columns.cells.select([index])


def _name_clusters(name: str, texts: list[str], k: int | None) -> tuple[int, dict[int, str]]:
    if len(texts) > _MOST_CLUSTERS:
        raise ValueError(f"Column {name!r} has {len(texts):,} values, too many to be clusters.")
    top = max(int(text) if text.isdecimal() else np.inf for text in texts)
    if top < (k or 2 * len(texts) * ("0" in texts)):
        return k or int(top) + 1, {}
    if k not in (None, len(texts)):
        raise ValueError(
            f"An update keeps the count of clusters, and column {name!r} has {len(texts)}, not {k}."
        )
    return len(texts), dict(enumerate(texts))
