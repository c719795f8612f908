import os
import subprocess
import sys


def run(code, **settings):
    line = [sys.executable, "-c", f"import sys, numpy as np, maxmargin as mm; {code}"]
    return subprocess.run(line, env=os.environ | settings, capture_output=True, text=True).stdout


def test_a_small_fit_loads_neither_numba_nor_dask():
    fit = "mm.MaxMarginClustering(3).fit(np.sin(np.arange(600.0).reshape(150, 4) ** 2))"
    assert run(f"{fit}; print({{'numba', 'dask'}} & set(sys.modules))") == "set()\n"


def test_loops_compile_where_no_cache_can_be_written():
    """With only its locator for notebooks, Numba finds no place, as on a read-only disk."""
    code = "from maxmargin.kernels.neighbors import Loop, _bound_kth; f = Loop(_bound_kth); "
    code += "print(f(np.arange(3, 9, dtype='f'), 1), f._compiled.stats.cache_path)"
    assert run(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == "3.0 None\n"


def test_a_spoilt_cache_is_compiled_again(tmp_path):
    code = "from maxmargin.kernels.neighbors import Loop, _bound_kth; "
    code += "print(Loop(_bound_kth)(np.arange(3, 9, dtype='f'), 1))"
    run(code, NUMBA_CACHE_DIR=str(tmp_path))
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == "3.0\n"
    assert index.stat().st_size > 0
