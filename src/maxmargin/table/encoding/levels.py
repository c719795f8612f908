"""The distinct values of a column of text, whatever their case or spacing."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import IntArray
from maxmargin.table.columns import fold


def find_levels(text: pa.Array) -> list[str]:
    """Return the distinct values, each as most often spelled."""
    spellings: dict[str, Counter[str]] = {}
    for entry in pc.value_counts(text.fill_null("")).to_pylist():
        spellings.setdefault(fold(entry["values"]), Counter())[entry["values"]] = entry["counts"]
    return [spellings[key].most_common(1)[0][0] for key in sorted(spellings)]


def match_levels(text: pa.Array, levels: Sequence[str]) -> IntArray:
    """Return each cell's place among the levels, or -1."""
    places = {fold(level): place for place, level in enumerate(levels)}
    coded = text.fill_null("").dictionary_encode()
    found = np.array([places.get(fold(value), -1) for value in coded.dictionary.to_pylist()], int)
    return np.asarray(found[coded.indices.to_numpy()])
