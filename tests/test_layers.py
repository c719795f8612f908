import ast
from pathlib import Path

import pytest

import maxmargin

SOURCE = Path(maxmargin.__file__).parent
# From the bottom up. The package's top loads any layer on demand, so it is for the command alone.
LAYERS = [
    *["base", "rows", "kernels", "scoring optimize", "classify regress", "cluster"],
    *["table speech", "forecast", "io", "plot", "report", "top", "cli"],
]
LEVELS = {package: level for level, names in enumerate(LAYERS) for package in names.split()}


def packages_imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if top == "maxmargin" and rest != ["__version__"]:
                    yield rest[0] if rest and rest[0] in LEVELS else "top"


def upward_imports(folder):
    return [
        (path.name, other)
        for path in folder.rglob("*.py")
        for other in set(packages_imported(path)) - {folder.name}
        if LEVELS[other] >= LEVELS[folder.name]
    ]


@pytest.mark.parametrize("package", sorted(p.parent.name for p in SOURCE.glob("*/__init__.py")))
def test_imports_point_only_down_the_layers(package):
    assert upward_imports(SOURCE / package) == []


@pytest.mark.parametrize(
    ("code", "other"),
    [
        ("def f():\n    from maxmargin.io.models.archive import load", "io"),
        ("import maxmargin.scoring.nodes", "scoring"),
        ("from maxmargin import load", "top"),
    ],
)
def test_an_upward_or_sideways_import_in_a_subfolder_is_found(code, other, tmp_path):
    (nested := tmp_path / "optimize" / "a" / "b").mkdir(parents=True)
    (nested / "solver.py").write_text(f"from maxmargin.base import arrays\n{code}")
    assert upward_imports(tmp_path / "optimize") == [("solver.py", other)]
