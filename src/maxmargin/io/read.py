"""Tables in: CSV, plain or gzip, with every cell as typed, and Parquet."""

import gzip
import zlib
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet


def read_table(path: Path) -> pa.Table:
    """Read a table. The file's first bytes decide its format."""
    data = path.read_bytes()
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if not data.strip():
            raise ValueError(f"{path} is empty.")
        if data.startswith(b"PAR1"):
            table = parquet.ParquetFile(pa.BufferReader(data)).read()
        else:
            names = csv.open_csv(pa.BufferReader(data)).schema.names
            table = csv.read_csv(
                pa.BufferReader(data),
                parse_options=csv.ParseOptions(newlines_in_values=True),
                convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except (pa.ArrowException, OSError, EOFError, zlib.error, UnicodeError) as error:
        raise ValueError(f"{path} cannot be read as CSV or Parquet: {error}") from error
    if table.num_rows == 0:
        raise ValueError(f"{path} has no rows below its header.")
    return table
