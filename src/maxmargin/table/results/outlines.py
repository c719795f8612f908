"""The outline of each group of places: the union of its places' Voronoi cells.

A ring is a closed (n, 2) array of x and y, with its group on the left. So it runs anticlockwise
around a piece, and clockwise around a hole.
"""

from typing import TypeAlias

import numpy as np
from scipy import spatial

from maxmargin.base.arrays import FloatArray, IntArray

Rings: TypeAlias = list[FloatArray]

_MARGIN = 0.04  # of the places' extent, from their hull to a fence that closes the outer cells
_STEP = 0.1  # degrees; a shorter side is as good as straight in any projection
_SQUEEZE = 0.999  # of the latitudes, which keeps the poles on the map


def outline_plane(
    points: FloatArray, labels: IntArray, k: int, margin: float = np.inf, step: float = np.inf
) -> list[Rings]:
    """Return each group's rings, in sides of at most `step`. Of equal points, the first counts."""
    sites, firsts = np.unique(points, axis=0, return_index=True)
    origin, extent = sites.mean(axis=0), np.ptp(sites, axis=0).max() or 1.0
    sites = (sites - origin) / extent
    # On a grid four cells would meet in a point, and a ring could touch itself there.
    gaps = spatial.KDTree(sites).query(sites, [2])[0].clip(max=0.01)
    sites += np.random.default_rng(0).uniform(-1e-4, 1e-4, sites.shape) * gaps
    sites = np.vstack([sites, _fence(sites, min(_MARGIN, margin / extent))])
    owners = np.append(labels[firsts], np.full(len(sites) - len(firsts), -1))
    mesh, plane = spatial.Delaunay(sites), sites[:, 0] + 1j * sites[:, 1]
    corners = owners[mesh.simplices]
    # A border leaves a triangle across each side that runs from another group to its own.
    following = np.roll(corners, -1, axis=1)
    triangles, sides = np.nonzero((corners != following) & (following >= 0))
    outer, inner = mesh.simplices[triangles, sides], mesh.simplices[triangles, (sides + 1) % 3]
    beyond = mesh.neighbors[triangles, (sides + 2) % 3]
    starts, ends = (_circumcentres(plane[mesh.simplices[each]]) for each in (triangles, beyond))
    keys = zip(triangles.tolist(), owners[inner].tolist(), strict=True)
    unvisited = {key: edge for edge, key in enumerate(keys)}
    outlines: list[Rings] = [[] for _ in range(k)]
    while unvisited:
        (_, group), edge = unvisited.popitem()
        parts: list[np.ndarray] = []
        while edge >= 0:
            middle = (plane[outer[edge]] + plane[inner[edge]]) / 2
            parts.append(_divide(starts[edge], ends[edge], middle, step / extent))
            edge = unvisited.pop((int(beyond[edge]), group), -1)
        ring = np.concatenate([*parts, parts[0][:1]])
        outlines[group].append(origin + extent * np.column_stack([ring.real, ring.imag]))
    return outlines


def outline_globe(places: FloatArray, labels: IntArray, k: int) -> list[Rings]:
    """Take and return `unwrap`ped longitudes and latitudes. Mercator's map keeps neighbours."""
    heights = np.degrees(np.arcsinh(np.tan(np.radians(_SQUEEZE * places[:, 1]))))
    margin = max(360 - float(np.ptp(places[:, 0])), 4.0) / 2
    outlines = outline_plane(np.column_stack([places[:, 0], heights]), labels, k, margin, _STEP)
    for ring in (ring for rings in outlines for ring in rings):
        latitudes = np.degrees(np.arctan(np.sinh(np.radians(ring[:, 1])))) / _SQUEEZE
        ring[:, 1] = latitudes.clip(-90, 90)
    return outlines


def unwrap(longitudes: FloatArray, among: FloatArray) -> FloatArray:
    """Return longitudes that run east from the middle of the widest gap in some others."""
    ordered = np.sort((among + 180) % 360 - 180)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    west = ordered[gaps.argmax()] - gaps.max() / 2
    return np.asarray(longitudes - 360 * np.floor((longitudes - west) / 360))


def _fence(sites: FloatArray, margin: float) -> FloatArray:
    """Return points at even steps around the sites' hull, a margin outside it."""
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = margin * np.column_stack([np.cos(turns), np.sin(turns)])
    hull = sites
    if len(sites) > 3:
        hull = sites[spatial.ConvexHull(sites, qhull_options="QJ").vertices]
    widened = (hull[:, None] + circle).reshape(-1, 2)
    ring = widened[np.resize(corners := spatial.ConvexHull(widened).vertices, len(corners) + 1)]
    along = np.append(0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum())
    marks = np.linspace(0, along[-1], int(2 * along[-1] / margin), endpoint=False)
    return np.column_stack([np.interp(marks, along, axis) for axis in ring.T])


def _circumcentres(corners: np.ndarray) -> np.ndarray:
    """The corners and the centres are complex numbers."""
    a, b = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    offsets = (abs(a) ** 2 * b - abs(b) ** 2 * a) / (2j * (a.conj() * b).imag)
    return np.asarray(corners[:, 0] + offsets)


def _divide(start: complex, end: complex, middle: complex, step: float) -> np.ndarray:
    """Return points along a side, without its end. One is where it passes nearest to its sites."""
    if abs(end - start) <= step:
        return np.array([start])
    shares = np.linspace(0, 1, int(abs(end - start) / step) + 1, endpoint=False)
    nearest = ((middle - start) / (end - start)).real
    return start + (end - start) * np.union1d(shares, [nearest] if 0 < nearest < 1 else [])
