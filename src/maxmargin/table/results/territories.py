"""Where each cluster lies and how far it reaches, for rows that are places."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator
from maxmargin.table.encoding import geo
from maxmargin.table.model import TableModel
from maxmargin.table.results.outlines import Rings, outline_globe, outline_plane, unwrap

_MOST_COLUMNS = 3


@dataclass(frozen=True)
class Territories:
    """Places in the table's own units: degrees and km on the globe, or else the columns' units."""

    names: list[str]  # of the coordinates
    rows: FloatArray  # (n_rows, n_coordinates)
    centres: FloatArray  # (n_clusters, n_coordinates)
    radii: FloatArray  # (n_clusters,); from each centre to its farthest row
    is_on_globe: bool
    labels: IntArray
    has_depots: bool  # If so, they are the centres.

    def on_map(self, places: FloatArray) -> FloatArray:
        """Return x and y, which on the globe are unwrapped longitudes and latitudes."""
        if not self.is_on_globe:
            return places
        return np.column_stack([unwrap(places[:, 1], self.rows[:, 1]), places[:, 0]])

    @cached_property
    def outlines(self) -> list[Rings]:
        """Each group's rings on the map. It needs two coordinates."""
        outline = outline_globe if self.is_on_globe else outline_plane
        members = np.flatnonzero(self.labels >= 0)
        return outline(self.on_map(self.rows[members]), self.labels[members], len(self.centres))


def find_territories(model: TableModel, X: Matrix, labels: IntArray, k: int) -> Territories | None:
    """Return None unless the rows are on the globe, or their features are up to three numbers."""
    encoder, depots = model.encoder_, getattr(model.estimator_, "centers", None)
    numbers = [plan.name for plan in encoder.columns if plan.kind == "number"]
    if not encoder.coordinates and not len(numbers) == encoder.n_features <= _MOST_COLUMNS:
        return None
    features = encoder.place_features if encoder.coordinates else slice(None)
    undo = partial(encoder.scaling.undo, places=features)
    rows = undo(X)
    members, own, radii = rows[labels >= 0], labels[labels >= 0], np.zeros(k)
    centres = mean_operator(own, np.ones(len(own)), k) @ members if depots is None else undo(depots)
    if not encoder.coordinates:
        np.maximum.at(radii, own, np.linalg.norm(members - centres[own], axis=1))
        return Territories(numbers, rows, centres, radii, False, labels, depots is not None)
    np.maximum.at(radii, own, geo.kilometres_between(members, centres[own]))
    degrees = geo.to_degrees(rows).round(10), geo.to_degrees(centres)  # as they were typed
    return Territories(encoder.coordinates, *degrees, radii, True, labels, depots is not None)
