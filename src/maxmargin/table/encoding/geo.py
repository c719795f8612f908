"""Latitude and longitude as points in space, between which distance is real wherever they lie."""

import re
from collections.abc import Sequence

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.table.columns import Columns

EARTH_RADIUS = 6371.0088  # km, the mean
KINDS = "latitude", "longitude"  # of the two columns' plans

_NAMES = (
    re.compile(r"(?i)(^|[\W_])lat($|[\W_])|latitude"),
    re.compile(r"(?i)(^|[\W_])(lon|lng|long)($|[\W_])|longitude"),
)
_RANGES = (-90, 90), (-180, 360)


def read_points(columns: Columns, names: Sequence[str]) -> FloatArray:
    """Return each row's x, y and z in km from the Earth's centre. An empty cell is refused."""
    latitude, longitude = (
        np.radians(columns.numbers_within(name, low, high, f"a {kind} from {low} to {high}"))
        for name, kind, (low, high) in zip(names, KINDS, _RANGES, strict=True)
    )
    ring = np.cos(latitude)
    axes = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
    return np.asarray(EARTH_RADIUS * np.column_stack(axes))


def to_degrees(points: FloatArray) -> FloatArray:
    """Return the latitude and longitude above each point."""
    x, y, z = points.T
    return np.asarray(np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).T)


def kilometres_between(a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the great-circle distance between the places above each pair of points."""
    sines, cosines = np.linalg.norm(np.cross(a, b), axis=1), np.einsum("ij,ij->i", a, b)
    return np.asarray(EARTH_RADIUS * np.arctan2(sines, cosines))


def kind_by_name(name: str) -> str | None:
    """Return "latitude" or "longitude", if a column's name says just one of them."""
    kinds = [kind for kind, pattern in zip(KINDS, _NAMES, strict=True) if pattern.search(name)]
    return kinds[0] if len(kinds) == 1 else None


def check_order(latitude: str, longitude: str) -> None:
    """Refuse two columns whose names show that they were swapped."""
    if kind_by_name(latitude) == KINDS[1] or kind_by_name(longitude) == KINDS[0]:
        raise ValueError(
            f"The latitude comes first and the longitude second, but these are {latitude!r} and "
            f"{longitude!r}. Swap them."
        )


def are_degrees(columns: Columns, indices: Sequence[int]) -> bool:
    """Say whether these are just a latitude and a longitude, by their names and their values."""
    kinds = [kind_by_name(columns.names[index]) or "" for index in indices]
    if tuple(sorted(kinds)) != KINDS:
        return False
    for index, kind in zip(indices, kinds, strict=True):
        values, (low, high) = columns.numbers(index), _RANGES[KINDS.index(kind)]
        if np.any((values < low) | (values > high)):
            return False
    return True
