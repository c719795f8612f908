"""Where each cluster lies and how far it reaches, for rows that are places."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator
from maxmargin.table.encoding import geo
from maxmargin.table.encoding.encoder import TableEncoder

_MOST_COLUMNS = 3


@dataclass(frozen=True)
class Territories:
    """Places in the table's own units: degrees and km on the globe, or else the columns' units."""

    names: list[str]  # of the coordinates
    rows: FloatArray  # (n_rows, n_coordinates)
    centres: FloatArray  # (n_clusters, n_coordinates)
    radii: FloatArray  # (n_clusters,); from each centre to its farthest row
    is_on_globe: bool


def find_territories(
    encoder: TableEncoder, X: Matrix, labels: IntArray, k: int
) -> Territories | None:
    """Return None unless the rows are on the globe, or their features are up to three numbers."""
    numbers = [plan.name for plan in encoder.columns if plan.kind == "number"]
    if not encoder.coordinates and not len(numbers) == encoder.n_features <= _MOST_COLUMNS:
        return None
    rows = encoder.scaling.undo(X, encoder.place_features if encoder.coordinates else slice(None))
    members, labels = rows[labels >= 0], labels[labels >= 0]
    centres, radii = mean_operator(labels, np.ones(len(labels)), k) @ members, np.zeros(k)
    if not encoder.coordinates:
        np.maximum.at(radii, labels, np.linalg.norm(members - centres[labels], axis=1))
        return Territories(numbers, rows, centres, radii, False)
    np.maximum.at(radii, labels, geo.kilometres_between(members, centres[labels]))
    return Territories(
        encoder.coordinates, geo.to_degrees(rows), geo.to_degrees(centres), radii, True
    )
