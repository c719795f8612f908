"""Segments as text: Audacity labels, CSV, JSON and RTTM."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from maxmargin.io.tables.write import write_table
from maxmargin.speech import Segment

SUFFIXES = {"labels": ".txt", "csv": ".csv", "json": ".json", "rttm": ".rttm"}


def write_segments(found: Mapping[str, Sequence[Segment]], stream: BinaryIO, kind: str) -> None:
    """Write the segments of some recordings, each under its file's name."""
    names = {name: name.encode(errors="replace").decode() for name in found}
    rows = [(names[name], *segment) for name in found for segment in found[name]]
    if kind == "csv":
        columns = [
            pa.array([row[place] for row in rows], pa.string() if place == 0 else pa.float64())
            for place in range(3)
        ]
        write_table(pa.table(columns, ["file", "start", "end"]), stream, ".csv", escape=True)
        return
    if kind == "json":
        entries = [{"file": names[n], "segments": [s._asdict() for s in found[n]]} for n in found]
        lines = [json.dumps(entries, indent=2)]
    elif kind == "rttm":
        stems = name_apart(list(map(Path, names.values())))
        lines = [
            f"SPEAKER {_word(stems[Path(name)])} 1 {start:.3f} {end - start:.3f} "
            "<NA> <NA> speech <NA> <NA>"
            for name, start, end in rows
        ]
    else:
        lines = [
            f"{start:.3f}\t{end:.3f}\t{'speech' if len(found) == 1 else _word(name)}"
            for name, start, end in rows
        ]
    stream.write("".join(f"{line}\n" for line in lines).encode())


def name_apart(paths: Sequence[Path]) -> dict[Path, str]:
    """Return each file's stem, with its place in the list if another has the same."""
    counts = Counter(path.stem.casefold() for path in paths)
    return {
        path: path.stem if counts[path.stem.casefold()] == 1 else f"{path.stem}.{place}"
        for place, path in enumerate(paths, 1)
    }


def _word(name: str) -> str:
    """Return a name as one field, which no terminal obeys and no spreadsheet runs."""
    return re.sub(r"^[-+=@]|[\s\x00-\x1f\x7f-\x9f]", "_", name)
