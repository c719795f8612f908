"""Whether the rows to be clustered are words, places or neither. A fit decides this once."""

import math
import re
from enum import Enum

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor

from maxmargin.cluster.constraints.bounds import as_rows
from maxmargin.cluster.constraints.limits import check_load, each_cluster_load
from maxmargin.table.columns import Columns
from maxmargin.table.encoding import geo
from maxmargin.table.encoding.kinds import infer_kind
from maxmargin.table.encoding.vectors import vector_width
from maxmargin.table.settings import Settings, given_kinds

_EMBEDDING_WIDTH = 8  # numbers, from which a list is taken to stand for a text or an image
_DOCUMENT_DENSITY = 0.02  # A sparse matrix with fewer of its cells filled counts words.
_AXIS = re.compile(r"(?i)(^|[\W_])([xyz]|east(ing)?|north(ing)?|column_[123])($|[\W_]|coord|pos)")
_MOST_AXES = 3
_MOST_SLACK = 0.5  # Limits whose sum is this near to the total, as a share, divide it up.


class Subject(Enum):
    """What the rows are."""

    WORDS = "words"  # texts, their vectors or their counts of words
    PLACES = "places"  # Their coordinates are only scaled, so that groups are compact on a map.
    OTHER = "other"


def find_subject(
    model: Settings, columns: Columns, n_rows: int, load: ArrayLike | None = None
) -> Subject:
    """Decide from the columns, and from the parameters that say so.

    Many tables call their columns x and y, so those are places only if limits share out the rows.
    """
    if is_classifier(model.estimator) or is_regressor(model.estimator):
        return Subject.OTHER
    given = given_kinds(model, columns)
    free = [index for index in range(len(columns.names)) if index not in given]
    has_vectors = any(vector_width(columns.cells[index]) >= _EMBEDDING_WIDTH for index in free)
    if has_vectors or "text" in given.values() or _are_documents(columns):
        return Subject.WORDS
    settings = model.estimator.get_params()
    if model.geo is not None or settings.get("connected") or settings.get("centers") is not None:
        return Subject.PLACES
    has_axes = any(map(_AXIS.search, columns.names)) and _shares_out(model, n_rows, load)
    if not (has_axes or any(map(geo.kind_by_name, columns.names))):
        return Subject.OTHER
    kinds = given | {index: infer_kind(columns, index)[0] for index in free}
    numbers = [index for index, kind in kinds.items() if kind == "number"]
    are_axes = has_axes and all(_AXIS.search(columns.names[index]) for index in numbers)
    is_flat_map = are_axes and len(numbers) <= _MOST_AXES and "category" not in kinds.values()
    return Subject.PLACES if is_flat_map or geo.are_degrees(columns, numbers) else Subject.OTHER


def _are_documents(columns: Columns) -> bool:
    matrix = columns.matrix
    return matrix is not None and matrix.nnz < _DOCUMENT_DENSITY * math.prod(matrix.shape)


def _shares_out(model: Settings, n_rows: int, load: ArrayLike | None) -> bool:
    """Say whether some limit holds every cluster near an equal share of the rows or of the load."""
    given = model.estimator.get_params()
    if not isinstance(k := given.get("n_clusters"), int | np.integer) or k < 2:
        return False
    for name in ("min_size", "max_size", "min_load", "max_load"):
        limit, allowed, total = given.get(name), 0.0, 0.0
        if limit is not None and "size" in name:
            allowed, total = as_rows(name, limit, n_rows, int(k)).sum(), n_rows
        elif limit is not None and load is not None:
            allowed = each_cluster_load(name, limit, int(k)).sum()
            total = check_load(load, n_rows).sum()
        if total and abs(allowed / total - 1) < _MOST_SLACK:
            return True
    return False
