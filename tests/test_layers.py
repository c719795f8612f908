import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

import maxmargin

SOURCE = Path(maxmargin.__file__).parent
LAYERS = ["core", "cluster classify regress", "table speech", "io", "plot", "report", "cli"]
LEVELS = {package: level for level, names in enumerate(LAYERS) for package in names.split()}


def packages_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if top == "maxmargin" and rest != ["__version__"]:
                    yield rest[0] if rest else "the top"


@pytest.mark.parametrize("package", sorted(p.parent.name for p in SOURCE.glob("*/__init__.py")))
def test_imports_point_only_down_the_layers(package):
    for path in (SOURCE / package).glob("*.py"):
        for other in set(packages_imported(path)) - {package}:
            # The package's top, which loads any layer on demand, is for the command alone.
            level = LEVELS.get(other, LEVELS["report"] + 0.5)
            assert level < LEVELS[package], f"{path.name} imports {other}"


def run(code, **settings):
    line = [sys.executable, "-c", f"import sys, numpy as np, maxmargin as mm; {code}"]
    return subprocess.run(line, env=os.environ | settings, capture_output=True, text=True).stdout


def test_a_small_fit_loads_neither_numba_nor_dask():
    fit = "mm.MaxMarginClustering(3).fit(np.sin(np.arange(600.0).reshape(150, 4) ** 2))"
    assert run(f"{fit}; print({{'numba', 'dask'}} & set(sys.modules))") == "set()\n"


def test_loops_compile_where_no_cache_can_be_written():
    """With only its locator for notebooks, Numba finds no place, as on a read-only disk."""
    code = "from maxmargin.core.neighbors import Loop, _bound_kth; f = Loop(_bound_kth); "
    code += "print(f(np.arange(3, 9, dtype='f'), 1), f._compiled.stats.cache_path)"
    assert run(code, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == "3.0 None\n"
