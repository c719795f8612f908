import gc

import numba
import numpy as np

from maxmargin.base.compiled import Loop
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import ordered_map


def first(values):
    return values[0]


def test_a_compile_is_announced_only_when_the_cache_is_empty(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for n_notices in (1, 0):
        with show_progress():  # The loop runs in a worker thread.
            assert list(ordered_map(Loop(first), [np.ones(1)], 2)) == [1.0]
        assert capsys.readouterr().err.count("Compiling a loop") == n_notices
        assert gc.isenabled()
