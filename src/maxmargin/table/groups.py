"""Groups of rows that are not independent, such as one patient's."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import IntArray
from maxmargin.base.errors import warn
from maxmargin.table.columns import Columns, fold
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.remedies import Remedy
from maxmargin.table.targets import Encoded

_FEWEST_GROUPS = 20  # A column with fewer values is a category.
_DECIDED = 0.9  # A group decides the target if its rows disagree so much less than any two rows.
_JUDGED_ROWS, _JUDGED_COLUMNS = 20_000, 200


@dataclass(frozen=True)
class Groups:
    """Each row's group. A row whose cell is empty is a group of its own."""

    codes: IntArray  # (n_rows,)
    hashes: NDArray[np.uint32]  # of each named group. Model files hold these.

    @classmethod
    def read(cls, columns: Columns, name: str) -> "Groups":
        coded = columns.text(columns.find(name), [""]).dictionary_encode()
        folded = list(map(fold, coded.dictionary.to_pylist()))
        names, own = np.unique(folded, return_inverse=True)
        codes = np.append(own, -1)[coded.indices.fill_null(-1).to_numpy()].astype(np.intp)
        codes[codes < 0] = len(names) + np.arange(np.count_nonzero(codes < 0))
        return cls(codes, np.array([zlib.crc32(text.encode()) for text in names], np.uint32))

    def are_among(self, hashes: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """Say which rows are in one of those groups."""
        is_among = np.append(np.isin(self.hashes, hashes), False)
        return np.asarray(is_among[self.codes.clip(max=len(self.hashes))])


def warn_of_deciding_identifier(encoder: TableEncoder, columns: Columns, rows: Encoded) -> None:
    """Warn of a column whose repeated values have no order, and all but decide the target."""
    assert rows.y is not None
    used, y = np.flatnonzero(rows.used)[:_JUDGED_ROWS], rows.y[:_JUDGED_ROWS]

    def disagreement(a: IntArray, b: IntArray) -> float:
        return float(np.mean((y[a] - y[b]) ** 2 if y.dtype.kind == "f" else y[a] != y[b]))

    usual = disagreement(np.arange(len(y)), np.random.default_rng(0).permutation(len(y)))
    kinds = "identifier", "category", "ignored", "number"
    judged = [(index, plan) for index, plan in enumerate(encoder.columns) if plan.kind in kinds]
    for index, plan in judged[:_JUDGED_COLUMNS]:
        is_number = plan.kind == "number"
        codes = (columns.numbers(index) if is_number else columns.distinct(index)[1])[used]
        order = np.argsort(codes, kind="stable")
        a, b, is_same = order[:-1], order[1:], np.diff(codes[order]) == 0
        n_repeated = len(np.unique(codes[a[is_same]]))
        if n_repeated < _FEWEST_GROUPS or is_same.mean() < 1 / 3:
            continue
        # A measurement decides the target too, but its neighbouring values agree.
        is_measured = is_number and disagreement(a[~is_same], b[~is_same]) < usual / 2
        if not is_measured and disagreement(a[is_same], b[is_same]) < (1 - _DECIDED) * usual:
            warn(
                f"Rows with the same {plan.name!r} nearly always have the same target. If new rows "
                "will have new values of it, cross-validation is far too hopeful.",
                Remedy.GROUP,
            )
            return
