"""An xlsx file, rewritten where calamine would hide something or run out of memory.

Calamine gives an error cell, and a formula that was never worked out, as an empty cell. It also
fills in the whole rectangle up to the farthest cell, though that may hold one space.
"""

import io
import re
import zipfile

MAX_CELLS, MAX_UNPACKED = 50_000_000, 2**31
UNSAVED = "#UNSAVED!"  # stands for a formula without a value

_SHEET = re.compile(r"xl/worksheets/[^/]*\.xml")
_UNSAVED = re.compile(
    rb'<c( r="\w+")(?![^<>]*t="str")[^<>]*><f[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_REFERENCE = re.compile(rb' (?:r|ref)="[A-Z0-9:]+"')
_WIDEST_GAP = 200  # empty rows or columns; a wider gap is closed


def prepare(data: bytes) -> bytes:
    """Return a workbook whose errors are text, and whose far cells lie next to the others."""
    if not data.startswith(b"PK"):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        if sum(entry.file_size for entry in book.infolist()) > MAX_UNPACKED:
            raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED:,} bytes.")
        changed = {}
        for name in filter(_SHEET.fullmatch, book.namelist()):
            if (xml := _close_gaps(_show_errors(before := book.read(name)))) != before:
                changed[name] = xml
        if not changed:
            return data
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as copy:
            for name in dict.fromkeys(book.namelist()):
                copy.writestr(name, changed.get(name) or book.read(name))
    return stream.getvalue()


def _show_errors(xml: bytes) -> bytes:
    if b"<f" in xml:
        xml = _UNSAVED.sub(rb'<c\1 t="str"><v>%b</v></c>' % UNSAVED.encode(), xml)
    return xml.replace(b' t="e"', b' t="str"')


def _close_gaps(xml: bytes) -> bytes:
    rows = _renumber({int(row) for row in re.findall(rb' r="(\d{1,9})"', xml)})
    columns = _renumber(set(map(_number_of, set(re.findall(rb' r="([A-Z]{1,3})\d', xml)))))
    if max(rows.values(), default=0) * max(columns.values(), default=0) > MAX_CELLS:
        raise ValueError(f"a sheet spans more than the limit of {MAX_CELLS:,} cells.")
    if all(old == new for places in (rows, columns) for old, new in places.items()):
        return xml

    def move(part: re.Match[bytes]) -> bytes:
        if part[0].isdigit():
            return b"%d" % rows.get(int(part[0]), int(part[0]))
        return _letters_of(columns.get(number := _number_of(part[0]), number))

    return _REFERENCE.sub(lambda found: re.sub(rb"[A-Z]{1,3}|\d{1,9}", move, found[0]), xml)


def _renumber(used: set[int]) -> dict[int, int]:
    """Return each place's new number. One empty place is left of each wide gap."""
    moved, last, closed = {}, 0, 0
    for place in sorted(used):
        closed += place - last - 2 if place - last > _WIDEST_GAP else 0
        moved[place], last = place - closed, place
    return moved


def _number_of(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _letters_of(number: int) -> bytes:
    above, last = divmod(number - 1, 26)
    return (_letters_of(above) if above else b"") + bytes([65 + last])
