"""The parts of a report: one HTML page with its figures inside, and no script."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

from maxmargin.base.errors import require

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem; border-bottom: 1px solid #d5d9e0 }
p { margin: .3rem 0; white-space: pre-wrap }
figure { display: inline-block; vertical-align: top; width: 32rem; max-width: 100%; margin: 0 }
figure.wide { width: 100% }
figure img { width: 100% }
figcaption { font-size: .85rem; color: #555; padding-right: 1.5rem }
.table { overflow-x: auto }
table { border-collapse: collapse; overflow-wrap: normal }
td:not(:last-child) { white-space: nowrap }
th, td { text-align: left; padding: .2rem .7rem; border-bottom: 1px solid #e5e8ed }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, cautions: Sequence[str], sections: dict[str, str]) -> str:
    """Join sections of HTML under their headings, with any warnings first."""
    parts = [*([("Warnings", lines(cautions))] if cautions else []), *sections.items()]
    body = "".join(f"<h2>{escape(heading)}</h2>\n{content}\n" for heading, content in parts)
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}</body></html>\n"
    )


def lines(texts: Iterable[str]) -> str:
    """Return a paragraph for each text."""
    return "".join(f"<p>{escape(line)}</p>\n" for line in texts)


def table(names: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a table of any values."""

    def line(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>\n"

    body = "".join(line(row, "td") for row in rows)
    return f'<div class="table"><table>\n{line(names, "th")}{body}</table></div>\n'


def figure(draw: Callable[..., Any], caption: str, *, is_wide: bool = False) -> str:
    """Return what `draw(ax=...)` draws."""
    matplotlib = require("matplotlib", extra="plot")
    canvas = require("matplotlib.figure", extra="plot").Figure(
        figsize=(11.2 if is_wide else 5.6, 4), layout="constrained"
    )
    picture = io.BytesIO()
    # The browser sets the text, so scripts that Matplotlib's fonts lack still show.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        draw(ax=canvas.subplots())
        canvas.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    caption = escape(caption)
    return (
        f'<figure class="{"wide" if is_wide else "half"}"><img src="{source}" alt="{caption}">'
        f"<figcaption>{caption}</figcaption></figure>\n"
    )
