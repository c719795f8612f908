"""Latitude and longitude as points in space, between which distance is real wherever they lie."""

import re
from collections.abc import Sequence

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.plans import ColumnPlan

EARTH_RADIUS = 6371.0088  # km, the mean
KINDS = "latitude", "longitude"  # of the two columns' plans

_NAMES = (
    re.compile(r"(?i)(^|[\W_])lat(itude)?($|[\W_])"),
    re.compile(r"(?i)(^|[\W_])(lon|lng|long|longitude)($|[\W_])"),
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


def guess_coordinates(plans: Sequence[ColumnPlan]) -> list[str] | None:
    """Return the names of a latitude and a longitude, if those are a table's only numbers."""
    numbers = [plan for plan in plans if plan.kind == "number"]
    found = [
        [p.name for p in numbers if name.search(p.name) and low <= p.low and p.high <= high]
        for name, (low, high) in zip(_NAMES, _RANGES, strict=True)
    ]
    is_pair = len(numbers) == 2 and all(len(names) == 1 for names in found)
    return [names[0] for names in found] if is_pair else None
