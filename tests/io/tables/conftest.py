import pytest

from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.rows.partitions import Threads


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table"

    def read(content, stream=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = open_table(path, ReadOptions(**options), Threads(), path.parent, stream)
        return (table if table.is_whole else table.gather()).head

    return read
