"""A summary in plain words."""

from collections.abc import Iterator
from typing import Any

from maxmargin.report.cluster_text import tell_clusters, tell_evidence
from maxmargin.report.forecast_text import tell_forecast
from maxmargin.report.phrases import some
from maxmargin.report.rules import tell_rules
from maxmargin.report.score_text import tell_certificate, tell_choice, tell_scores, tell_worst_case

_SCALES = {"range": "scaled to [0, 1]", "standard": "scaled to unit variance", "none": "not scaled"}
_LEFT_OUT = {
    "ignored": "as asked",
    "not a coordinate": "since distance on the globe decides",
    "not words": "since the words or vectors decide",
    "description": "since the vectors stand for the words",
    "identifier": "as identifiers",
    "date": "as dates",
    "free text": "as free text",
    "constant": "as constant",
    "empty": "as empty",
}


def tell(summary: dict[str, Any]) -> Iterator[str]:
    """Yield the lines for whichever parts a summary has."""
    results = tell_clusters, tell_certificate, tell_scores, tell_worst_case, tell_forecast
    for part in (tell_method, *results, tell_rules):
        yield from part(summary)
    yield from (f"{r['file']}: {tell_recording(r)}" for r in summary.get("recordings", []))


def tell_method(summary: dict[str, Any]) -> Iterator[str]:
    """Say what was done to reach the results."""
    for part in (tell_model, tell_choice, tell_columns, tell_evidence):
        yield from part(summary)


def tell_model(summary: dict[str, Any]) -> Iterator[str]:
    """Say what was read and fitted."""
    yield from summary.get("notes", [])
    if "estimator" in summary:
        settings = ", ".join(f"{name}={value!r}" for name, value in summary["parameters"].items())
        rows = f"{summary['n_rows']:,} rows and " if "n_rows" in summary else ""
        data = f" on {rows}{summary['n_features']:,} features" if summary["n_features"] else ""
        yield f"{summary['estimator']}({settings}){data}."
        if method := summary["fitted"].get("method"):
            yield f"Method: {method}."
        if weights := summary["fitted"].get("kernel_weights"):
            yield f"Kernel weights: {', '.join(f'{weight:.2f}' for weight in weights)}."
    if "n_predicted" in summary:
        yield f"Predicted {summary['n_predicted']:,} rows."
    if summary.get("n_unpredicted"):
        yield f"Left {summary['n_unpredicted']:,} row(s) empty, which lack earlier values to go by."
    if "clusters" not in summary and (names := summary.get("cluster_names")):
        yield f"Names: {some([f'{number} is {name}' for number, name in names.items()])}."
    if group := summary.get("group"):
        yield f"Kept together the rows of each {group['column']} ({group['n_groups']:,} groups)."
    if summary.get("n_unused"):
        yield f"Left out {summary['n_unused']:,} row(s) that lack the target or its lags."


def tell_columns(summary: dict[str, Any]) -> Iterator[str]:
    """Say what is done with each column."""
    columns = summary.get("columns", [])

    def of(kind: str) -> list[dict[str, Any]]:
        return [column for column in columns if column["kind"] == kind]

    if target := of("target"):
        lags = f", also from its last {summary['lags']} values" if summary["lags"] else ""
        yield f"Target: {target[0]['name']}{lags}."
    if pair := of("latitude") + of("longitude"):
        yield f"Places on the globe: {some([column['name'] for column in pair])}."
    if numbers := of("number"):
        yield f"Numbers, {_SCALES[summary['scale']]}: {some([c['name'] for c in numbers])}."
    if tamed := [c["name"] for c in numbers if c.get("is_tamed")]:
        yield f"Tamed the skew or the outliers, by a logarithm: {some(tamed)}."
    if filled := [f"{c['name']} ({c['n_missing']:,})" for c in numbers if c["n_missing"]]:
        yield f"Filled empty cells with the column's median: {some(filled)}."
    if flagged := [c["name"] for c in numbers if c.get("has_flag")]:
        yield f"Added a flag for the missing cells: {some(flagged)}."
    for column in of("age"):
        uses = [use for use in ("age", "weekday", "season") if column.get(f"has_{use}")]
        yield f"Dates of {column['name']}, as {', '.join(uses)}."
    if texts := [f"{c['name']} ({c['n_words']:,} words)" for c in of("text")]:
        yield f"Texts, weighted by TF-IDF: {some(texts)}."
    if embedded := of("embedded"):
        yield from _tell_embedded(embedded, summary["sentence_model"])
    if vectors := of("vector"):
        yield f"Lists of numbers, each scaled as a whole: {some([c['name'] for c in vectors])}."
    if categories := [f"{c['name']} ({c['n_categories']})" for c in of("category")]:
        yield f"Categories, with empty as one of them: {some(categories)}."
    if pooled := [f"{c['name']} ({c['n_pooled']:,})" for c in columns if "n_pooled" in c]:
        yield f"Pooled the rare categories, which unseen ones will join: {some(pooled)}."
    if weighted := [f"{c['name']} × {c['weight']:g}" for c in columns if "weight" in c]:
        yield f"Weights: {some(weighted)}."
    weighed = sorted((c for c in columns if "relevance" in c), key=lambda c: -c["relevance"])
    if len(weighed) > 1:
        each = [f"{c['name']} ({c['relevance']:.2f})" for c in weighed]
        yield f"Weighted by what they say of the target: {some(each, 6)}."
    if summary.get("sparse_features"):
        how = "not scaled" if summary["scale"] == "none" else "each divided by its largest value"
        yield f"Sparse features, {how}: {summary['sparse_features']:,}."
    for kind, reason in _LEFT_OUT.items():
        if names := [column["name"] for column in of(kind)]:
            yield f"Left out {reason}: {some(names)}."


def _tell_embedded(columns: list[dict[str, Any]], model: dict[str, Any]) -> Iterator[str]:
    revision = f" at {model['revision'][:7]}" if model["revision"] else ""
    yield (
        f"Texts, embedded by {model['name']}{revision} ({model['pooling']} pooling, up to "
        f"{model['max_tokens']:,} tokens each): {some([column['name'] for column in columns])}."
    )
    if empty := [f"{c['name']} ({c['n_missing']:,})" for c in columns if c["n_missing"]]:
        yield f"Gave empty texts a vector of zeros: {some(empty)}."


def tell_recording(recording: dict[str, Any]) -> str:
    """Say how much of a recording is speech."""
    speech, whole = recording["speech_seconds"], recording["seconds"]
    return (
        f"{recording['n_segments']:,} segment(s), with {speech:,.1f} s of speech in {whole:,.1f} s "
        f"({speech / (whole or 1):.0%})."
    )
