"""`to_onnx`."""

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted

from maxmargin import __version__
from maxmargin.classify.pairwise import PairwiseClassifier
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.io.models.onnx.graph import IR_VERSION, OPSET, Graph, Value
from maxmargin.io.models.onnx.nodes import translate
from maxmargin.regress.base import ScoringRegressor
from maxmargin.table.model import TableModel


def to_onnx(estimator: Any, *, dtype: DTypeLike = np.float32) -> Any:
    """Return a fitted clusterer, classifier or regressor as an ONNX `ModelProto`.

    It needs the `onnx` extra. The input, `X`, is a dense matrix of `dtype`, float32 or float64,
    and the arithmetic is in float64. The first output, `prediction`, is what `predict` gives. Then
    come `scores`, `probabilities` and `interval`, where the estimator has `decision_function`,
    `predict_proba` and `predict_interval`.

    Examples
    --------
    >>> from maxmargin import MPMClassifier, to_onnx
    >>> model = MPMClassifier().fit([[0], [1], [5], [6]], ["a", "a", "b", "b"])
    >>> [output.name for output in to_onnx(model).graph.output]
    ['prediction', 'scores']
    """
    if isinstance(estimator, TableModel):
        raise ValueError(
            "A TableModel reads text, dates and empty cells, which ONNX cannot. Export its "
            "estimator_, and feed that what its transform gives."
        )
    if not isinstance(estimator, ScoringClusterer | PairwiseClassifier | ScoringRegressor):
        raise ValueError(
            f"to_onnx takes one of maxmargin's clusterers, classifiers or regressors, not a "
            f"{type(estimator).__name__}."
        )
    check_is_fitted(estimator, "scoring_tree_")
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
    graph = Graph()
    x = Value(graph, "X").cast(np.float64)
    scores = translate(estimator.scoring_tree_, x)
    if isinstance(estimator, ScoringClusterer):
        outputs = _cluster(estimator, x, scores)
    elif isinstance(estimator, PairwiseClassifier):
        outputs = _classify(estimator, scores)
    else:
        outputs = _regress(estimator, x, scores)
    return _finish(graph, estimator, np.dtype(dtype), outputs)


def _cluster(estimator: Any, x: Value, scores: Value) -> dict[str, Value]:
    outputs = {"prediction": scores.argmax(), "scores": scores}
    if hasattr(estimator, "outlier_score_"):
        outlier_score = translate(estimator.outlier_score_, x)
        outputs["probabilities"] = translate(estimator.link_, scores.beside(outlier_score))
        if hasattr(estimator, "outlier_limit_"):
            is_out = outlier_score.columns(0).apply("Greater", float(estimator.outlier_limit_))
            outputs["prediction"] = is_out.apply("Where", -1, outputs["prediction"])
    return outputs


def _classify(estimator: PairwiseClassifier, scores: Value) -> dict[str, Value]:
    link = getattr(estimator, "link_", None)
    chances = {} if link is None else {"probabilities": translate(link, scores)}
    if len(estimator.classes_) == 2:
        scores = scores.columns(0)
        winners = scores.apply("Greater", 0.0).cast(np.int64)
    else:
        winners = scores.argmax()
    return {"prediction": winners.look_up(estimator.classes_.tolist()), "scores": scores} | chances


def _regress(estimator: ScoringRegressor, x: Value, scores: Value) -> dict[str, Value]:
    outputs = {"prediction": scores.columns(0)}
    if hasattr(estimator, "band_"):
        # The interval is widened, where it must be, to hold the prediction.
        ends = translate(estimator.band_, x).beside(scores)
        outputs["interval"] = ends.reduce("Min").beside(ends.reduce("Max"))
    return outputs


def _finish(graph: Graph, estimator: Any, dtype: np.dtype[Any], outputs: dict[str, Value]) -> Any:
    """Name the outputs, and let ONNX work out their types and shapes."""
    helper = graph.onnx.helper
    for name, value in outputs.items():
        graph.add("Identity", [value], [name])
    shape = ["n_rows", int(estimator.n_features_in_)]
    rows = helper.make_tensor_value_info("X", helper.np_dtype_to_tensor_dtype(dtype), shape)
    results = list(map(helper.make_empty_tensor_value_info, outputs))
    model = helper.make_model(
        helper.make_graph(
            graph.operators, type(estimator).__name__, [rows], results, graph.constants
        ),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="maxmargin",
        producer_version=__version__,
    )
    if hasattr(estimator, "feature_names_in_"):
        helper.set_model_props(model, {"columns": json.dumps(estimator.feature_names_in_.tolist())})
    return graph.onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
