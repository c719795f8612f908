import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def run(code, **settings):
    line = [sys.executable, "-c", f"import sys, numpy as np, maxmargin as mm; {code}"]
    return subprocess.run(line, env=os.environ | settings, capture_output=True, text=True).stdout


def test_a_small_fit_loads_neither_numba_nor_dask():
    fit = "mm.MaxMarginClustering(3).fit(np.sin(np.arange(600.0).reshape(150, 4) ** 2))"
    assert run(f"{fit}; print({{'numba', 'dask'}} & set(sys.modules))") == "set()\n"


def test_loops_compile_where_no_cache_can_be_written():
    """Numba tries each folder with a temporary file. Permissions would not stop root."""
    code = "import tempfile; tempfile.TemporaryFile = lambda **_: open('', 'w'); "
    code += "from maxmargin.base.compiled import Loop; "
    code += "from maxmargin.kernels.neighbors import _bound_kth; f = Loop(_bound_kth); "
    code += "print(f(np.arange(3, 9, dtype='f'), 1), f._compiled.stats.cache_path)"
    assert run(code) == "3.0 None\n"


def test_a_spoilt_cache_is_compiled_again(tmp_path):
    code = "from maxmargin.kernels.neighbors import _bound_kth; "
    code += "from maxmargin.base.compiled import Loop; "
    code += "print(Loop(_bound_kth)(np.arange(3, 9, dtype='f'), 1))"
    run(code, NUMBA_CACHE_DIR=str(tmp_path))
    (index,) = tmp_path.rglob("*.nbi")
    index.write_bytes(b"")
    assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == "3.0\n"
    assert index.stat().st_size > 0


PACKAGE = {
    "loop": """
from maxmargin.base.compiled import Loop
from shop import rates
from shop.prices import FEE, taxed
from shop.records import Order

@Loop
def total(order: Order):
    return taxed(order.price) + FEE + rates.POSTAGE
""",
    "prices": """
import numpy as np
from maxmargin.base.compiled import helper

FEE, TAXES, UNUSED = 100, np.full(2000, 2), 7

@helper
def taxed(price):
    return rounded(price * TAXES[1000])

@helper
def rounded(price, extra=0):
    return price + extra
""",
    "rates": "POSTAGE = 1000",
    "records": """
from typing import NamedTuple

class Order(NamedTuple):
    price: int; weight: int
""",
}
CALL = "from shop.loop import Order, total; "
SHOW = "print(total(Order(price=3, weight=4)), len(total._compiled.stats.cache_hits))"


@pytest.fixture
def shop(tmp_path):
    """A package with one loop, and a function that prints its result and its hits in the cache."""
    (tmp_path / "shop").mkdir()
    for name, source in PACKAGE.items():
        (tmp_path / "shop" / f"{name}.py").write_text(source)
    start = f"sys.path.append({str(tmp_path)!r}); sys.dont_write_bytecode = True; {CALL}"
    return lambda first="": run(start + first + SHOW, NUMBA_CACHE_DIR=str(tmp_path / "cache"))


def test_a_loop_is_compiled_again_only_if_something_that_it_uses_has_changed(shop, tmp_path):
    assert shop() == "1106 0\n"
    for name, old, new, expected in [
        ("prices", "2), 7", "2), 8", "1106 1"),
        ("prices", "price + extra", "price + extra + 10", "1116 0"),
        ("prices", "extra=0", "extra=20", "1136 0"),
        ("prices", "= 100,", "= 200,", "1236 0"),
        ("prices", "2), 8", "2), 8; TAXES[1000] = 3", "1239 0"),
        ("rates", "1000", "2000", "2239 0"),
        ("records", "price: int; weight: int", "weight: int; price: int", "2239 0"),
    ]:
        path = tmp_path / "shop" / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        assert shop() == f"{expected}\n", new


def test_a_process_that_outlives_an_upgrade_leaves_no_stale_code(shop, tmp_path):
    upgrade = f"import pathlib; pathlib.Path({str(tmp_path / 'shop' / 'rates.py')!r})"
    assert shop(f"{upgrade}.write_text('POSTAGE = 5000'); ") == "1106 0\n"
    assert shop() == "5106 0\n"


def test_every_loop_has_the_same_fingerprint_in_each_process():
    code = """import gc, pkgutil; from maxmargin.base import compiled as c
for found in pkgutil.walk_packages(mm.__path__, "maxmargin."):
    if found.name.split(".")[1] in ("classify", "cluster", "kernels", "optimize", "table"):
        __import__(found.name)
loops = [each.interpreted for each in gc.get_objects() if type(each) is c.Loop]
print(*sorted({c.fingerprint(loop, c._helpers, ()) for loop in loops}))"""
    first, second = (run(code, PYTHONHASHSEED=seed).split() for seed in "12")
    assert first == second
    assert len(first) >= 5


@pytest.mark.parametrize("is_spoilt", [False, True])
def test_a_loop_runs_when_the_caches_disk_is_full(shop, tmp_path, is_spoilt):
    pytest.importorskip("resource")
    if is_spoilt:
        shop()
        next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    fill = "import numba, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)); "
    assert shop(fill) == "1106 0\n"


def test_a_loop_runs_when_its_cache_cannot_be_read(shop, tmp_path):
    shop()
    (index := next(tmp_path.rglob("*.nbi"))).unlink()
    index.mkdir()
    assert shop() == "1106 0\n"
