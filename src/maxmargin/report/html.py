"""The parts of a report: one HTML page with its figures inside, and no script."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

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
th, td { text-align: left; padding: .2rem .7rem; border-bottom: 1px solid #e5e8ed;
         vertical-align: top }
table { margin: .6rem 0 1rem; font-variant-numeric: tabular-nums; print-color-adjust: exact }
td.long:nth-child(n) { white-space: normal; min-width: 16rem }
.figures :is(th, td):not(:first-child) { text-align: right }
@media (max-width: 40rem) {
  h1 { font-size: 1.5rem }
  table { font-size: .8rem }
  th, td { padding: .2rem .3rem }
  td:nth-child(n) { white-space: normal }
  td.long:nth-child(n) { min-width: 9rem }
}
@media print {
  body { font-size: 10pt; margin: 0; max-width: none }
  h2 { break-after: avoid }
  figcaption { font-size: 8pt }
  figure, tr { break-inside: avoid }
  figure { width: 49% }
  .table { overflow: visible }
  table { font-size: 8pt; overflow-wrap: break-word }
  th, td { padding: .1rem .3rem }
  td:nth-child(n) { white-space: normal }
  td.long:nth-child(n) { min-width: 8rem }
}
"""
_LONG_CELL = 40  # characters, from which a cell wraps
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, cautions: Sequence[str], sections: dict[str, str]) -> str:
    """Join sections of HTML under their headings, with any warnings first. Skip empty ones."""
    parts = [("Warnings", lines(cautions)), *sections.items()]
    body = "".join(f"<h2>{escape(heading)}</h2>\n{part}\n" for heading, part in parts if part)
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


class Shaded(NamedTuple):
    """A cell that is red above 0 and blue below, and fully so from 1."""

    text: str
    level: float


def table(
    names: Sequence[str], rows: Iterable[Iterable[object]], *, of_figures: bool = False
) -> str:
    """Return a table of any values. Figures stand to the right, after a column of names."""
    head = "".join(f"<th>{escape(name).replace('_', '_<wbr>')}</th>" for name in names)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in rows)
    kind = "table figures" if of_figures else "table"
    return f'<div class="{kind}"><table>\n<thead><tr>{head}</tr></thead>\n{body}</table></div>\n'


def _cell(value: object) -> str:
    if isinstance(value, Shaded):
        colour, depth = "214 96 77" if value.level > 0 else "67 147 195", min(abs(value.level), 1)
        return f'<td style="background: rgb({colour} / {depth / 2:.2f})">{escape(value.text)}</td>'
    kind = ' class="long"' * (len(str(value)) > _LONG_CELL)
    return f"<td{kind}>{escape(str(value))}</td>"


def figure(
    draw: Callable[..., Any], caption: str, *, is_wide: bool = False, height: float = 4
) -> str:
    """Return what `draw(ax=...)` draws."""
    matplotlib = require("matplotlib", extra="plot")
    canvas = require("matplotlib.figure", extra="plot").Figure(
        figsize=(11.2 if is_wide else 5.6, height), layout="constrained"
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
