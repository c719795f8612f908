"""Model files: a ZIP archive of one JSON document and raw arrays."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

from sklearn.utils.validation import check_is_fitted

from maxmargin import __version__
from maxmargin.io.atomic import replace_file
from maxmargin.io.models import format1
from maxmargin.io.models.consistency import check_consistent
from maxmargin.io.models.parts import assemble, take_apart
from maxmargin.io.models.schema.estimators import ESTIMATORS
from maxmargin.io.models.values import NewerReleaseError, decode, encode

FORMAT_VERSION = 2
MAX_UNPACKED = 4 * 2**30  # bytes
_MAX_DOCUMENT = 256 * 2**20
_DOCUMENT = "model.json"
_UPGRADE = "It was written by a newer release, so upgrade maxmargin."


class _Refusal(ValueError):
    """A reason not to load a file, other than damage."""


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator or `TableModel` to one file, which appears whole or not at all.

    The file holds no code, so a model with a callable kernel is refused.
    """
    with replace_file(Path(path)) as stream:
        write_model(model, stream)


def write_model(model: Any, stream: BinaryIO) -> None:
    """Write a model file to a stream. One model always gives the same bytes."""
    if type(model) not in [entry.kind for entry in ESTIMATORS.values()]:
        raise ValueError(f"A {type(model).__name__} cannot be saved: it is not one of maxmargin's.")
    check_is_fitted(model)
    arrays: list[bytes] = []
    document = {"format": "maxmargin", "version": FORMAT_VERSION, "written_by": __version__}
    document["model"] = encode(take_apart(model), arrays)
    text = json.dumps(document, allow_nan=False).encode()
    if len(text) > _MAX_DOCUMENT or len(text) + sum(map(len, arrays)) > MAX_UNPACKED:
        raise ValueError(f"The model is past the limit of {MAX_UNPACKED >> 30} GiB for a file.")
    # A ZIP file notes its own positions, which a device such as /dev/null does not keep.
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in [(_DOCUMENT, text), *((f"arrays/{i}", a) for i, a in enumerate(arrays))]:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
    stream.write(packed.getbuffer())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or the command wrote. It runs no code from the file.

    A truncated, damaged, foreign or newer file raises a `ValueError` that says which it is.
    """
    with Path(path).open("rb") as stream:
        if stream.read(2) != b"PK":
            raise ValueError(f"{path} is not a maxmargin model file.")
        try:
            with zipfile.ZipFile(stream) as archive:
                return _read(archive)
        except _Refusal as refusal:
            raise ValueError(f"{path} {refusal}") from None
        except NewerReleaseError as unknown:
            raise ValueError(
                f"{path} holds {unknown}, which this maxmargin does not know. {_UPGRADE}"
            ) from None
        except Exception as error:  # Damage can surface anywhere, as any kind of error.
            detail = f"{type(error).__name__}: {str(error)[:200]}"
            raise ValueError(f"{path} is truncated or damaged ({detail}).") from error


def _read(archive: zipfile.ZipFile) -> Any:
    sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    if _DOCUMENT not in sizes:
        raise _Refusal("is not a maxmargin model file.")
    if sum(sizes.values()) > MAX_UNPACKED or sizes[_DOCUMENT] > _MAX_DOCUMENT:
        raise _Refusal("would unpack to more than the limit for a model file.")

    def read(name: str) -> bytes:
        """Read an entry once, and no more of it than it declares."""
        with archive.open(name) as entry:
            return entry.read(sizes.pop(name) + 1)

    document = json.loads(read(_DOCUMENT))
    if not isinstance(document, dict) or document.get("format") != "maxmargin":
        raise _Refusal("is not a maxmargin model file.")
    if document["version"] > FORMAT_VERSION:
        raise _Refusal(
            f"has format version {document['version']}, and this maxmargin reads up to "
            f"{FORMAT_VERSION}. {_UPGRADE}"
        )
    stored = decode(document["model"], lambda index: read(f"arrays/{index:d}"))
    model = assemble(format1.upgrade(stored) if document["version"] == 1 else stored)
    check_consistent(model)
    return model
