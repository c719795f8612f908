"""Each scoring node in ONNX's operators. docs/formats.md has their formulas."""

from functools import reduce
from itertools import combinations

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, find_origin, squared_norms
from maxmargin.io.models.onnx.graph import Value
from maxmargin.kernels.features import GraphMap, KernelFunction
from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel
from maxmargin.scoring import nodes
from maxmargin.scoring.bands import Band, Trees
from maxmargin.scoring.certainty import Memberships, OutlierScore
from maxmargin.scoring.pairwise import NearestMember, Square


def translate(node: nodes.Node, x: Value) -> Value:
    """Return what the node makes of dense rows."""
    match node:
        case nodes.Chain(steps):
            return reduce(lambda value, step: translate(step, value), steps, x)
        case nodes.Sum(parts):
            return reduce(Value.__add__, [translate(part, x) for part in parts])
        case nodes.Concatenate(parts):
            return Value.beside(*[translate(part, x) for part in parts])
        case nodes.Select(columns):
            return x.columns(columns)
        case nodes.Shift(origin):
            return x - origin
        case nodes.Affine(weights, intercept):
            return x @ weights + intercept
        case nodes.Quadratic(means, roots, intercept):
            flat: Value = x @ np.hstack(list(roots)) - np.einsum("pi,pij->pj", means, roots).ravel()
            white = flat.apply("Reshape", [0, len(means), roots.shape[2]])
            return (white * white).reduce("Sum", keep=False) * -0.5 + intercept
        case nodes.NearestRows(rows, starts):
            groups = np.searchsorted(starts, np.arange(len(rows)), side="right") - 1
            return _best_in_groups(-_squared_distances(x, rows), groups)
        case NearestMember(labels, members):
            squares = x * x if members is None else _squared_distances(x, members)
            return _best_in_groups(-squares, labels)
        case nodes.Outbid(main, rivals, count):
            scores, others = translate(main, x), translate(rivals, x)
            margins = others.span(-count) - others.span(0, -count).reduce("Max")
            return scores.beside(scores.reduce("Max") + margins)
        case nodes.Normalize():
            return x / (x * x).reduce("Sum").apply("Sqrt").clip(1e-300)
        case nodes.Clip(low, high):
            return x.clip(low, high)
        case nodes.Tanh():
            return x.apply("Tanh")
        case nodes.Softmax():
            return x.apply("Softmax", axis=1)
        case Square():
            return x * x
        case nodes.KernelValues(kernel, landmarks):
            return _kernel_values(x, kernel, landmarks)
        case nodes.NearestLandmarks(graph):
            return _graph_features(x, graph)
        case nodes.Lookup(table):
            return x.argmax().look_up(table)
        case nodes.OneVsOne(k):
            # Of [-x, x], the columns that hold each class's scores against the others.
            owners = np.array(list(combinations(range(k), 2))).T.ravel()
            own = np.argsort(owners, kind="stable").reshape(k, k - 1)
            return (-x).beside(x).columns(own).reduce("Min", keep=False)
        case Trees(columns, thresholds, leaves):
            answers = x.columns(columns).apply("Greater", thresholds).cast(float)
            digits: Value = answers * 2.0 ** np.arange(columns.shape[1])[::-1]
            places = digits.reduce("Sum", keep=False)
            cells: Value = places.cast(np.int64) + leaves.shape[1] * np.arange(len(leaves))
            return cells.look_up(leaves.ravel()).reduce("Sum")
        case Band(centre, columns, log_scale, reach):
            middle = translate(centre, x)
            scale = translate(log_scale, x.columns(columns).beside(middle)).apply("Exp")
            return middle + scale * reach
        case OutlierScore():
            return _outlier_score(x, node)
        case Memberships(widths, reaches):
            return _memberships(x, widths, reaches)
    raise ValueError(
        f"This model has a {type(node).__name__} node, which has no form in ONNX. ONNX has no "
        "sparse rows, so it cannot run a model that was fitted to a sparse matrix of distances."
    )


def _dense(x: Value, rows: Matrix) -> FloatArray:
    x.graph.check_room(8 * rows.shape[0] * rows.shape[1])
    return dense(rows)


def _squared_distances(x: Value, rows: Matrix) -> Value:
    rows = _dense(x, rows)
    x, rows = x - (origin := find_origin(rows)), rows - origin
    products: Value = x @ (-2.0 * rows.T)
    return (products + squared_norms(rows) + (x * x).reduce("Sum")).clip(0.0)


def _best_in_groups(scores: Value, groups: IntArray) -> Value:
    lowest = scores.for_each_row(np.full(groups.max() + 1, -np.inf))
    return lowest.apply(
        "ScatterElements", scores.for_each_row(groups), scores, axis=1, reduction="max"
    )


def _kernel_values(x: Value, kernel: KernelFunction, landmarks: Matrix) -> Value:
    if isinstance(kernel, RBFKernel):
        return (_squared_distances(x, landmarks) * -float(kernel.gamma)).apply("Exp")
    if not isinstance(kernel, PolynomialKernel):
        raise ValueError("A kernel that is a Python function has no form in ONNX. Use a named one.")
    origin = 0.0 if kernel.origin is None else kernel.origin
    products = (x - origin) @ (kernel.gamma * (_dense(x, landmarks) - origin).T)
    return (products + float(kernel.coef0)).apply("Pow", float(kernel.degree))


def _graph_features(x: Value, graph: GraphMap) -> Value:
    squares, places = _squared_distances(x, graph.search.landmarks).least(graph.n_neighbors)
    beyond = squares - squares.span(0, 1)
    # A least width keeps rounding from giving unequal weights to landmarks that are equally far.
    width = beyond.reduce("Mean").apply("Max", squares.span(-1) * 1e-9).clip(1e-300)
    steps = (-beyond / width).apply("Softmax", axis=1) * places.look_up(graph.scale)
    return x.for_each_row(0 * graph.scale).apply("ScatterElements", places, steps, axis=1)


def _outlier_score(x: Value, node: OutlierScore) -> Value:
    count = min(node.n_neighbors + 1, node.rows.shape[0])
    squares, places = _squared_distances(x, node.rows).least(count)
    distances, masses = squares.apply("Sqrt"), places.look_up(node.masses)
    is_itself = (distances.span(0, 1) * -100.0 / (distances.span(-1) + 1e-150) + 1.0).clip(0.0)
    masses -= is_itself * masses.clip(0.0, 1.0) * np.eye(count)[0]
    # These two matrices take the running sums of the masses, and then their differences.
    totals: Value = (masses @ np.triu(np.ones((count, count)))).clip(0.0, float(node.n_neighbors))
    parts: Value = totals @ (np.eye(count) - np.eye(count, k=1)) + 1e-100
    found = (parts * distances).reduce("Sum") / (parts * places.look_up(node.scales)).reduce("Sum")
    if not node.blank:
        return found
    return (x * x).reduce("Sum").apply("Greater", 0.0).apply("Where", found, float(node.blank))


def _memberships(x: Value, widths: FloatArray, reaches: FloatArray) -> Value:
    scores = x.span(0, -1)
    winners = scores.argmax(keep=True)
    logs = (scores - scores.reduce("Max")) * 2.0 / (winners.look_up(widths) + widths)
    trust = (winners.look_up(reaches) / x.span(-1)).clip(0.1, 1.0).apply("Pow", 3.0)
    return trust * logs.apply("Softmax", axis=1) + (-trust + 1.0) / float(len(widths))
