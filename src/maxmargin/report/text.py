"""A summary in plain words."""

import math
from collections.abc import Callable, Iterator
from typing import Any

_SCALES = {"range": "scaled to [0, 1]", "standard": "scaled to unit variance", "none": "not scaled"}
_LEFT_OUT = {
    "ignored": "as asked",
    "not a coordinate": "since distance on the globe decides",
    "identifier": "as identifiers",
    "date": "as dates",
    "free text": "as free text",
    "constant": "as constant",
    "empty": "as empty",
}
_STABILITIES = {"firm": 0.85, "loose": 0.6, "arbitrary": 0.0}  # Hennig's limits


def tell(summary: dict[str, Any]) -> Iterator[str]:
    """Yield the lines for whichever parts a summary has."""
    for part in (tell_model, tell_columns, tell_evidence, tell_clusters, tell_scores, tell_bounds):
        yield from part(summary)
    yield from (f"{r['file']}: {tell_recording(r)}" for r in summary.get("recordings", []))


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
        yield f"Places on the globe: {_some([column['name'] for column in pair])}."
    if numbers := of("number"):
        yield f"Numbers, {_SCALES[summary['scale']]}: {_some([c['name'] for c in numbers])}."
    if filled := [f"{c['name']} ({c['n_missing']:,})" for c in numbers if c["n_missing"]]:
        yield f"Filled empty cells with the column's median: {_some(filled)}."
    if vectors := of("vector"):
        yield f"Lists of numbers, each scaled as a whole: {_some([c['name'] for c in vectors])}."
    if categories := [f"{c['name']} ({c['n_categories']})" for c in of("category")]:
        yield f"Categories, with empty as one of them: {_some(categories)}."
    if summary.get("sparse_features"):
        how = "not scaled" if summary["scale"] == "none" else "each divided by its largest value"
        yield f"Sparse features, {how}: {summary['sparse_features']:,}."
    for kind, reason in _LEFT_OUT.items():
        if names := [column["name"] for column in of(kind)]:
            yield f"Left out {reason}: {_some(names)}."


def tell_evidence(summary: dict[str, Any]) -> Iterator[str]:
    """Say why this number of clusters was chosen."""
    if evidence := summary.get("evidence"):
        best = sorted(evidence, key=lambda entry: -entry["evidence"])[:4]
        best = [entry for entry in best if entry["evidence"] > 0] or best[:1]
        each = ", ".join(f"{entry['n_clusters']} ({entry['evidence']:.2f})" for entry in best)
        yield f"Evidence for the best numbers of clusters, where up to 0.5 may be chance: {each}."


def tell_clusters(summary: dict[str, Any]) -> Iterator[str]:
    """Tabulate the clusters."""
    if "clusters" not in summary:
        return
    clusters = summary["clusters"]
    headings, *cells = tell_groups(clusters)
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]

    def aligned(texts: list[str]) -> str:
        return "".join(f"  {text:>{width}}" for text, width in zip(texts, widths, strict=True))

    has_traits = not headings or any(c["traits"] or c["known_as"] for c in clusters)
    about = "  what sets it apart (its mean vs the other rows')" * has_traits
    yield f"cluster       rows   share{aligned(headings)}{about}"
    for cluster, own in zip(clusters, cells, strict=True):
        sizes = f"{cluster['cluster']:7} {cluster['size']:10,} {cluster['share']:7.1%}"
        yield f"{sizes}{aligned(own)}" + f"  {tell_traits(cluster)}" * has_traits
    yield from tell_trust(summary)


def tell_trust(summary: dict[str, Any]) -> Iterator[str]:
    """Say how many rows are outliers, and which clusters can be relied on."""
    if "n_outliers" in summary:
        count = summary["n_outliers"]
        yield f"Outliers, marked -1: {count:,} row(s) ({count / summary['n_rows']:.1%})."
    clusters = summary["clusters"]
    if not any("certainty" in c for c in clusters):
        return
    by_word: dict[str, list[str]] = {word: [] for word in [*_STABILITIES, "too small to judge"]}
    for c in clusters:
        word = _word_stability(c["stability"]) if "stability" in c else "too small to judge"
        by_word[word].append(str(c["cluster"]))
    used = {word: names for word, names in by_word.items() if names}
    each = [
        f"{_some(names) if len(used) > 1 else 'all'} {'are' if names[1:] else 'is'} {word}"
        for word, names in used.items()
    ]
    yield f"Stability is how well a cluster comes back from half of the rows: {'; '.join(each)}."
    if by_word["arbitrary"]:
        yield "An arbitrary cluster is one of several ways to slice these rows."
    yield "Certainty is the mean probability of a cluster's rows. Under 95%, it overlaps others."


def _word_stability(value: float) -> str:
    return next(word for word, least in _STABILITIES.items() if round(value, 2) >= least)


def tell_groups(clusters: list[dict[str, Any]]) -> list[list[str]]:
    """Return headings and then each cluster's cells, for the figures that only some runs have."""
    forms: dict[str, tuple[str, Callable[[Any], str]]] = {
        "load": ("load", "{:,.10g}".format),
        "centre": ("centre", lambda centre: ", ".join(f"{x:.6g}" for x in centre.values())),
        "radius": ("radius", "{:,.5g}".format),
        "radius_km": ("radius", "{:,.1f} km".format),
        "stability": ("stability", lambda value: f"{_word_stability(value)} {value:.2f}"),
        "certainty": ("certainty", "{:.0%}".format),
    }
    shown = {key: form for key, form in forms.items() if any(key in c for c in clusters)}
    cells = [
        [form(c[key]) if key in c else "" for key, (_, form) in shown.items()] for c in clusters
    ]
    return [[heading for heading, _ in shown.values()], *cells]


def tell_traits(cluster: dict[str, Any]) -> str:
    """Say what sets one cluster apart."""
    phrases = []
    for trait in cluster["traits"]:
        mine, others = trait["mean"], trait["mean_of_others"]
        if " = " in trait["feature"] and 0 <= round(mine, 9) <= 1:
            phrases.append(f"{trait['feature']} ({abs(mine):.0%} vs {abs(others):.0%})")
        else:
            places = min(max(0, 2 - math.floor(math.log10(abs(mine - others) or 1))), 12)
            size = "high" if mine > others else "low"
            phrases.append(
                f"{size} {trait['feature']} ({mine:,.{places}f} vs {others:,.{places}f})"
            )
    name = f"[{cluster['known_as']}] " if cluster["known_as"] else ""
    return name + ("; ".join(phrases) or "no single column")


def tell_scores(summary: dict[str, Any]) -> Iterator[str]:
    """Give the measured figures."""
    if (scores := summary.get("scores")) is None:
        return
    where = f"{scores['method']}, {scores['n_rows']:,} rows"
    if "accuracy" in scores:
        yield (
            f"Accuracy {scores['accuracy']:.1%} ({where}). Always choosing the largest class "
            f"gives {scores['largest_class_share']:.1%}."
        )
        for entry in scores["classes"]:
            yield f"  {entry['class']}: {entry['accuracy']:.1%} of {entry['n_rows']:,} rows"
    else:
        r2 = "" if scores["r2"] is None else f", R² {scores['r2']:.3f}"
        yield (
            f"Mean absolute error {scores['mean_absolute_error']:.4g}{r2} ({where}). Always "
            f"predicting the median gives an error of {scores['error_of_the_median']:.4g}."
        )


def tell_bounds(summary: dict[str, Any]) -> Iterator[str]:
    """Give the worst-case estimate and the certificate, each as what it is."""
    if bounds := summary.get("fitted", {}).get("worst_case_accuracy"):
        each = [
            f"{name} {bound:.1%}" for name, bound in zip(summary["classes"], bounds, strict=True)
        ]
        yield (
            "Worst-case accuracy, if new rows have the training rows' means and covariances: "
            f"{_some(each)}. This is an estimate. For a guarantee, evaluate on new rows."
        )
    if certificate := summary.get("certificate"):
        yield (
            f"Certificate: with {certificate['confidence'] * 100:g}% confidence, on rows drawn as "
            "these were, all of the following hold."
        )
        for entry in certificate["classes"]:
            floor = math.floor(entry["lower_bound"] * 1000) / 10
            yield f"  {entry['class']}: at least {floor}% correct"
    if "certificate_withheld" in summary:
        yield f"No certificate: {summary['certificate_withheld']}"


def tell_recording(recording: dict[str, Any]) -> str:
    """Say how much of a recording is speech."""
    speech, whole = recording["speech_seconds"], recording["seconds"]
    return (
        f"{recording['n_segments']:,} segment(s), with {speech:,.1f} s of speech in {whole:,.1f} s "
        f"({speech / (whole or 1):.0%})."
    )


def _some(names: list[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + (
        f" and {len(names) - most:,} more" if len(names) > most else ""
    )
