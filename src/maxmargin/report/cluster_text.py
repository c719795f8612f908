"""A summary of clusters in plain words."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from maxmargin.report.moves import tell_moves
from maxmargin.report.phrases import cluster_name, number, some
from maxmargin.table.encoding.dates import as_dates
from maxmargin.table.results.profiles import AMOUNT

_STABILITIES = {"firm": 0.85, "loose": 0.6, "arbitrary": 0.0}  # Hennig's limits


def tell_evidence(summary: dict[str, Any]) -> Iterator[str]:
    """Say why this number of clusters was chosen."""
    if evidence := [entry for entry in summary.get("evidence", []) if entry["evidence"] > 0]:
        best = sorted(evidence, key=lambda entry: -entry["evidence"])[:4]
        each = ", ".join(f"{entry['n_clusters']} ({entry['evidence']:.2f})" for entry in best)
        yield f"Evidence for the best numbers of clusters, where up to 0.5 may be chance: {each}."


def tell_clusters(summary: dict[str, Any]) -> Iterator[str]:
    """Tabulate the clusters."""
    if "clusters" not in summary:
        return
    clusters = summary["clusters"]
    headings, *cells = optional_columns(clusters)
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]

    def aligned(texts: list[str]) -> str:
        return "".join(f"  {text:>{width}}" for text, width in zip(texts, widths, strict=True))

    has_traits = not headings or any(c["traits"] or c.get("words") for c in clusters)
    about = "  what sets it apart" * has_traits + traits_note(clusters)
    yield f"cluster       rows   share{aligned(headings)}{about}"
    for cluster, own in zip(clusters, cells, strict=True):
        sizes = f"{cluster['cluster']:7} {cluster['size']:10,} {cluster['share']:7.1%}"
        name = f"[{cluster['known_as']}] " if cluster["known_as"] else ""
        yield f"{sizes}{aligned(own)}" + f"  {name}{tell_traits(cluster) * has_traits}".rstrip()
    yield from tell_totals(summary)
    yield from tell_moves(summary)
    yield from tell_trust(summary)
    yield from tell_levels(summary)


def tell_totals(summary: dict[str, Any]) -> Iterator[str]:
    """Give each cluster's share of up to two amounts, such as spend, if clusters are few."""
    clusters, lines = summary["clusters"], summary.get("profile", [])
    amounts = [
        line for line in lines if "shares_of_total" in line and AMOUNT.search(line["column"])
    ]
    for line in amounts[:2] if 1 < len(clusters) <= 10 else []:
        pairs = zip(clusters, line["shares_of_total"], strict=True)
        each = [f"{cluster_name(c)} has {share:.0%}" for c, share in pairs]
        yield f"Of all the {line['column']}, cluster {', '.join(each)}."


def tell_levels(summary: dict[str, Any]) -> Iterator[str]:
    """Name the coarser and the finer counts that also suit the rows."""
    k, counts = len(summary["clusters"]), summary.get("levels", [])
    sides = {"Coarser": [n for n in counts if n < k], "Finer": [n for n in counts if n > k]}
    each = [f"{side}: {' or '.join(map(str, ns))} clusters." for side, ns in sides.items() if ns]
    if each:
        yield f"Other levels of the same hierarchy. {' '.join(each)}"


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
        by_word[word].append(cluster_name(c))
    used = {word: names for word, names in by_word.items() if names}
    each = [
        f"{some(names) if len(used) > 1 else 'all'} {'are' if names[1:] else 'is'} {word}"
        for word, names in used.items()
    ]
    yield f"Stability is how well a cluster comes back from half of the rows: {'; '.join(each)}."
    if by_word["arbitrary"]:
        yield "An arbitrary cluster is one of several ways to slice these rows."
    yield "Certainty is the mean probability of a cluster's rows. Under 95%, it overlaps others."


def _word_stability(value: float) -> str:
    return next(word for word, least in _STABILITIES.items() if round(value, 2) >= least)


def optional_columns(clusters: list[dict[str, Any]]) -> list[list[str]]:
    """Return headings and then each cluster's cells, for the figures that only some runs have."""
    forms: dict[str, tuple[str, Callable[[Any], str]]] = {
        "earlier_share": ("before", "{:.1%}".format),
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


def traits_note(clusters: list[dict[str, Any]]) -> str:
    """Return the note that ends the traits' heading, which says what their figures are.

    Numbers have medians, except that sparse features and an older model's summary have means.
    """
    numbers = [trait for c in clusters for trait in c["traits"] if not _is_share(trait)]
    measure = "median" if any("median" in trait for trait in numbers) else "mean"
    measure = measure if numbers else "share"
    return f" (its {measure} vs the other rows')" * any(c["traits"] for c in clusters)


def _is_share(trait: dict[str, Any]) -> bool:
    is_category = " = " in trait["feature"] and 0 <= round(trait["mean"], 9) <= 1
    return bool(trait.get("is_share", is_category and "median" not in trait))


def tell_traits(cluster: dict[str, Any]) -> str:
    """Say what sets one cluster apart."""
    phrases = [", ".join(cluster["words"])] if cluster.get("words") else []
    for trait in cluster["traits"]:
        measure = "median" if "median" in trait else "mean"
        mine, others = trait[measure], trait[f"{measure}_of_others"]
        if _is_share(trait):
            phrases.append(f"{trait['feature']} ({abs(mine):.0%} vs {abs(others):.0%})")
        else:
            places = min(max(0, 2 - math.floor(math.log10(abs(mine - others) or 1))), 12)
            places *= round(mine, 9) % 1 > 0 or round(others, 9) % 1 > 0
            size = "high" if mine > others else "low"
            phrases.append(
                f"{size} {trait['feature']} ({mine:,.{places}f} vs {others:,.{places}f})"
            )
    return "; ".join(phrases) or "no single column"


def title_of(cluster: dict[str, Any]) -> str:
    """Return a cluster's number, and its name if it has one."""
    return f"{cluster['cluster']} {cluster['known_as'] or ''}".rstrip()


def with_totals(lines: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield the profile's lines, and after an amount's median its shares of the total."""
    for line in lines:
        yield line
        if totals := line.get("shares_of_total"):
            column = f"{line['column']}, share of the total"
            own = {"clusters": totals, "all": 1.0, "contrasts": [0.0] * len(totals)}
            yield own | {"column": column, "measure": "share", "category": None}


def label_line(line: dict[str, Any]) -> str:
    """Return the heading of one line of the profile."""
    return f"{line['column']} = {line['category']}" if line["category"] else line["column"]


def tell_value(line: dict[str, Any], value: float | None) -> str:
    """Return one cell of the profile."""
    if value is None:
        return ""
    if line["measure"] == "date":
        return str(as_dates(value))
    return f"{value:.0%}" if line["measure"] == "share" else number(value)
