"""Places and the outlines of their groups, as a GeoJSON feature collection (RFC 7946)."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.io.tables.sheet_cells import Styled, to_cells
from maxmargin.table.columns import Columns
from maxmargin.table.results.outlines import Rings


def is_geojson(path: Path | None) -> bool:
    """Say whether a name asks for GeoJSON."""
    return path is not None and path.suffix.lower() == ".geojson"


def write_geojson(
    stream: BinaryIO,
    blocks: Iterable[Columns],
    numbers: set[int],
    coordinates: Sequence[str],
    groups: Iterable[tuple[Rings, dict[str, Any]]],
) -> None:
    """Write each group's outline with its properties, and then a point for each row.

    The outlines come first, so that a map draws them below. `numbers` is as for `to_cells`.
    """
    outlines = [(_geometry(rings), properties) for rings, properties in groups]
    points = (point for block in blocks for point in _points(block, numbers, coordinates))
    stream.write(b'{"type": "FeatureCollection", "features": [')
    separator = "\n"
    for features in (outlines, points):
        for geometry, properties in features:
            feature = {"type": "Feature", "geometry": geometry, "properties": properties}
            text = json.dumps(feature, ensure_ascii=False, allow_nan=False, default=str)
            stream.write((separator + text).encode(errors="replace"))
            separator = ",\n"
    stream.write(b"\n]}\n")


def _points(
    block: Columns, numbers: set[int], coordinates: Sequence[str]
) -> Iterator[tuple[Any, Any]]:
    if len(set(block.names)) < len(block.names):
        raise ValueError(
            "GeoJSON needs a name of its own for each column. Rename those that repeat."
        )
    latitudes, longitudes = (block.numbers(block.find(name)) for name in coordinates)
    longitudes = np.where(longitudes > 180, longitudes - 360, longitudes)
    for x, y, *cells in zip(
        longitudes.tolist(), latitudes.tolist(), *to_cells(block, numbers), strict=True
    ):
        yield (
            {"type": "Point", "coordinates": [x, y]},
            dict(zip(block.names, map(_plain, cells), strict=True)),
        )


def _plain(cell: Any) -> Any:
    cell = cell.value if isinstance(cell, Styled) else cell
    if isinstance(cell, float):
        return None if not math.isfinite(cell) else int(cell) if cell.is_integer() else cell
    return cell


def _geometry(rings: Rings) -> dict[str, Any] | None:
    """Cut the rings at the date line, and give each hole to the smallest piece around it."""
    polygons = []
    for turn in (-360, 0, 360):
        own = _clip(_clip([ring - [turn, 0] for ring in rings], 1), -1)
        areas = list(map(_area, own))
        pieces = [[own[i]] for i in np.argsort(areas) if areas[i] > 0]
        for hole in (ring for ring, area in zip(own, areas, strict=True) if area < 0):
            next((piece for piece in pieces if _encloses(piece[0], hole[0])), []).append(hole)
        polygons += [[ring.tolist() for ring in piece] for piece in pieces[::-1]]
    if len(polygons) == 1:
        return {"type": "Polygon", "coordinates": polygons[0]}
    return {"type": "MultiPolygon", "coordinates": polygons} if polygons else None


def _clip(rings: Rings, side: int) -> Rings:
    """Keep what lies within side × longitude <= 180, and close the cut rings along that line."""
    whole, chains = [], []
    for ring in rings:
        if (is_in := side * ring[:-1, 0] <= 180).all():
            whole.append(ring)
        elif is_in.any():
            ring = np.roll(ring[:-1], -is_in.argmin(), axis=0)
            ring = np.vstack([ring, ring[:1]])
            changes = np.flatnonzero(np.diff(side * ring[:, 0] <= 180))
            for before, last in changes.reshape(-1, 2):
                ends = (_crossing(ring[i], ring[i + 1], 180 * side) for i in (before, last))
                chains.append(np.vstack([next(ends), ring[before + 1 : last + 1], next(ends)]))
    # Along the line, each chain's end is paired with the next chain's start.
    by_end, by_start = (np.argsort([chain[end, 1] for chain in chains]).tolist() for end in (-1, 0))
    following = dict(zip(by_end, by_start, strict=True))
    while following:
        parts, chain = [], next(iter(following))
        while chain in following:
            parts.append(chains[chain])
            chain = following.pop(chain)
        whole.append(np.vstack([*parts, parts[0][:1]]))
    return whole


def _crossing(a: FloatArray, b: FloatArray, x: float) -> FloatArray:
    return np.array([x, a[1] + (b[1] - a[1]) * (x - a[0]) / (b[0] - a[0])])


def _area(ring: FloatArray) -> float:
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _encloses(ring: FloatArray, point: FloatArray) -> bool:
    """Say whether the ring winds around the point."""
    turns = (ring - point) @ [1, 1j]
    return bool(abs(np.angle(turns[1:] * turns[:-1].conj()).sum()) > np.pi)
