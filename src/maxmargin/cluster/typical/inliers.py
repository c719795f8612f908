"""The rows that are clustered, once any outliers are left out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource, RowSource


@dataclass(frozen=True)
class Inliers:
    """A source, its sample and its loads."""

    source: RowSource
    drawn: Sample
    load: FloatArray | None
    omitted: IntArray = field(default_factory=lambda: np.empty(0, np.intp))  # sorted positions
    before: Sample | None = None  # the rows to learn from, with their outliers

    def without(self, omitted: IntArray, drawn: Sample, before: Sample) -> "Inliers":
        """Leave out some rows. `drawn` is the sample of the others."""
        load = None if self.load is None else np.delete(self.load, omitted)
        return Inliers(self.source.omit(omitted), drawn, load, omitted, before)

    def restore(self, labels: IntArray) -> IntArray:
        """Return the labels with -1 for each outlier. Those of rows not in memory have that."""
        if not (len(self.omitted) and isinstance(self.source, ArraySource)):
            return labels
        return np.insert(labels, self.omitted - np.arange(len(self.omitted)), -1)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Add to a refusal why it speaks of fewer rows than were given."""
        try:
            yield
        except ValueError as error:
            if len(self.omitted) == 0:
                raise
            raise ValueError(
                f"{error} {len(self.omitted)} outlier(s) were left out first."
            ) from None
