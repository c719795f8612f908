"""Format 1, and its conversion to the parts of format 2. No other module knows of it.

It stored the fields of the solvers' own classes. Each of those becomes the scoring nodes that
compute what it computed. This module names no class, so no later change to one can break it.
"""

from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.io.models.values import NewerReleaseError, Part

_FIELDS = {
    "cluster_scorer": "coordinates inner order prices",
    "column": "name kind n_missing fill low high levels",
    "direction_scorer": "directions",
    "fingerprint": "hashes total repeats",
    "frontier": "spread gap",
    "gaussian_scorer": "means roots intercept",
    "graph_map": "search n_neighbors scale",
    "identity_map": "",
    "joined_map": "parts widths",
    "kernel_values": "kernel landmarks",
    "landmark_search": "landmarks",
    "linear_map": "origin",
    "margin_scorer": "feature_map coef origin slope intercept",
    "mixed_map": "inner basis offset",
    "moments": "count weight mean scatter",
    "nystroem_map": "kernel landmarks whitening",
    "pair_rules": "feature_map coef intercept",
    "polynomial_kernel": "gamma degree coef0 origin",
    "projection": "origin basis offset unit_length",
    "rbf_kernel": "gamma origin",
    "regression_scorer": "feature_map coef intercept prices",
    "scaling": "offset unit",
    "seeded_scorer": "feature_map coef slope unguided table",
    "speech_boundary": "columns low high unit clusters gain offset",
    "speech_lesson": "boundary is_crowd is_all_speech",
    "view_map": "inner columns",
}
_SPEECH_FEATURES = 1
_LEVEL, _AUDIBLE = 1, 0.5  # With no boundary, a frame scored tanh(this feature - this level).


def upgrade(estimator: Part) -> Part:
    """Return an estimator of format 1 as one of format 2."""
    parameters, state = (
        {name: upgrade(v) if name in ("estimator", "estimator_") else v for name, v in old.items()}
        for old in (estimator.fields["parameters"], estimator.fields["state"])
    )
    if (converted := _convert_state(state, parameters)) is None:
        return _part(estimator.kind, parameters=parameters)
    return _part(estimator.kind, parameters=parameters, results=state, **converted)


def _convert_state(state: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any] | None:
    """Take the private attributes out of `state` and convert them. An unfitted one gives None."""
    if "_scorer" in state:
        return {"tree": _scorer(state.pop("_scorer"))}
    if "_coef" in state:
        coef, intercept = state.pop("_coef")[:, None], np.array([state["intercept_"]])
        return {"tree": _linear(state.pop("_feature_map"), coef, intercept)}
    if "_rules" in state:
        return _classifier(state)
    if "_lesson" in state:
        return {"frames": _frames(state.pop("_lesson")), "segments": state.pop("_spans")}
    return _table(state, parameters) if "_plans" in state else None


def _classifier(state: dict[str, Any]) -> dict[str, Any]:
    tree, n_classes = _scorer(state.pop("_rules")), len(state["classes_"])
    converted: dict[str, Any] = {
        "tree": tree if n_classes == 2 else _chain(tree, _part("one_vs_one", n_classes=n_classes))
    }
    if "_frontiers" in state:
        pairs = (_values(frontier, "frontier") for frontier in state.pop("_frontiers"))
        converted["frontiers"] = [_part("frontier", variances=v, gap=gap) for v, gap in pairs]
    if "_moments" in state:
        converted["moments"] = {c: _unchanged(m) for c, m in state.pop("_moments").items()}
    return converted


def _table(state: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any]:
    encoder = _part(
        "table_encoder",
        columns=list(map(_unchanged, state.pop("_plans"))),
        scale=state.pop("_scale"),
        scaling=_unchanged(state.pop("_scaling")),
        target=parameters["target"],
        lags=parameters["lags"],
        n_sparse=state.pop("_matrix_width"),
    )
    fingerprint = state.pop("_fingerprint")
    return {"encoder": encoder, "fingerprint": fingerprint and _unchanged(fingerprint)}


def _frames(lesson: Part) -> Part:
    boundary, is_crowd, is_all_speech = _values(lesson, "speech_lesson")
    if boundary is None:
        tree = _chain(_select(np.array([_LEVEL])), _shift(np.array([_AUDIBLE])), _part("tanh"))
    else:
        columns, low, high, unit, clusters, gain, offset = _values(boundary, "speech_boundary")
        tree = _chain(
            _select(columns),
            _part("clip", low=low, high=high),
            _affine(np.diag(1.0 / unit)),
            _scorer(clusters),
            _affine(np.array([[-gain], [gain]]), np.array([offset])),
        )
    flags = {"is_crowd": is_crowd, "is_all_speech": is_all_speech}
    return _part("frame_classifier", tree=tree, **flags, feature_version=_SPEECH_FEATURES)


def _scorer(old: Part) -> Part:
    match _opened(old):
        case "cluster_scorer", coordinates, inner, order, prices:
            return _chain(_features(coordinates), _scorer(inner), _select(order), _shift(-prices))
        case "direction_scorer", directions:
            return _affine(directions)
        case "gaussian_scorer", means, roots, intercept:
            return _part("quadratic", means=means, roots=roots, intercept=intercept)
        case "margin_scorer", features, coef, origin, slope, intercept:
            flat = _chain(_shift(origin), _affine(slope, intercept))
            return _part("sum", nodes=[_linear(features, coef), flat])
        case "seeded_scorer", features, coef, slope, unguided, table:
            terms = [
                _linear(features, coef),
                _chain(_scorer(unguided), _part("lookup", table=table)),
            ]
            return _part("sum", nodes=[*terms, _affine(slope)] if len(slope) else terms)
        case "regression_scorer", features, coef, intercept, prices:
            predictions = _linear(features, coef, intercept)
            return _chain(predictions, _decode_targets(len(prices)), _shift(-prices))
        case "pair_rules", features, coef, intercept:
            return _linear(features, coef, intercept)
    raise ValueError(f"a {old.kind} stands where a scorer must")


def _decode_targets(k: int) -> Part:
    if k == 2:
        return _affine(np.array([[-1.0, 1.0]]))
    clipped = _part("clip", low=np.full(k, -1.0 / max(k - 1, 1)), high=np.ones(k))
    return _part("sum", nodes=[clipped, _affine(1e-6 * np.eye(k))])


def _features(old: Part) -> Part:
    match _opened(old):
        case ("identity_map",):
            return _chain()
        case "linear_map", origin:
            return _shift(origin)
        case "kernel_values", kernel, landmarks:
            return _part("kernel_values", kernel=_unchanged(kernel), landmarks=landmarks)
        case "graph_map", search, n_neighbors, scale:
            (landmarks,) = _values(search, "landmark_search")
            return _part(
                "nearest_landmarks", landmarks=landmarks, n_neighbors=n_neighbors, scale=scale
            )
        case "projection", origin, basis, offset, unit_length:
            points = _chain(_shift(origin), _affine(basis, -offset))
            return _chain(points, _part("normalize")) if unit_length else points
        case "mixed_map", inner, basis, offset:
            return _linear(inner, basis, -offset)
        case "view_map", inner, columns:
            return _chain(_select(columns), _features(inner))
        case "joined_map", parts, _:
            return _part("concatenate", nodes=list(map(_features, parts)))
    raise ValueError(f"a {old.kind} stands where features must")


def _linear(old: Part, coef: FloatArray, intercept: FloatArray | None = None) -> Part:
    """Return `features @ coef + intercept`, with the sums in the order that format 1 took."""
    match _opened(old):
        case "nystroem_map", kernel, landmarks, whitening:
            values = _part("kernel_values", kernel=_unchanged(kernel), landmarks=landmarks)
            return _chain(values, _affine(whitening @ coef, intercept))
        case "view_map", inner, columns:
            return _chain(_select(columns), _linear(inner, coef, intercept))
        case "joined_map", parts, widths:
            pairs = enumerate(zip(parts, np.split(coef, np.cumsum(widths)[:-1]), strict=True))
            return _part(
                "sum", nodes=[_linear(*pair, None if i else intercept) for i, pair in pairs]
            )
    return _chain(_features(old), _affine(coef, intercept))


def _opened(old: Part) -> list[Any]:
    return [old.kind, *_values(old)]


def _values(old: Part, kind: str | None = None) -> list[Any]:
    """Return a part's fields, in the order that `_FIELDS` lists them."""
    if old.kind not in _FIELDS:
        raise NewerReleaseError("a part called", old.kind)
    names, fields = _FIELDS[old.kind].split(), old.fields["fields"]
    if kind not in (None, old.kind) or set(names) != set(fields):
        raise ValueError(f"a {old.kind} is out of place, or has other fields than it must")
    return [fields[name] for name in names]


def _unchanged(old: Part) -> Part:
    """Return a part that has the same name and fields in format 2."""
    values = _values(old)
    return Part(old.kind, dict(zip(_FIELDS[old.kind].split(), values, strict=True)))


def _part(kind: str, /, **fields: Any) -> Part:
    return Part(kind, fields)


def _chain(*nodes: Part) -> Part:
    flat = [step for n in nodes for step in (n.fields["nodes"] if n.kind == "chain" else [n])]
    return flat[0] if len(flat) == 1 else _part("chain", nodes=flat)


def _select(columns: IntArray) -> Part:
    return _part("select", columns=columns)


def _shift(origin: FloatArray) -> Part:
    return _part("shift", origin=origin)


def _affine(weights: FloatArray, intercept: FloatArray | None = None) -> Part:
    constant = np.zeros(weights.shape[1]) if intercept is None else intercept
    return _part("affine", weights=weights, intercept=constant)
