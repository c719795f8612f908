"""The check in .ci/deprecations.py fails on our own deprecated calls, and on no others."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECK = Path(__file__).parents[1] / ".ci" / "deprecations.py"
# The command calls this function while its own filters are in force.
PLANT = """
import warnings, numpy, maxmargin.cli.run
def deprecated(*_):
    warnings.warn("planted", {kind}, stacklevel={level})
    raise ValueError("The command went on.")
maxmargin.cli.run.Run.check_paths = deprecated
"""
LINE = ["cluster", "table.csv", "-k", "2"]


@pytest.mark.parametrize(
    ("kind", "level", "status"),
    [
        ("DeprecationWarning", 2, 1),
        ("FutureWarning", 2, 1),
        ("numpy.exceptions.VisibleDeprecationWarning", 2, 1),
        ("FutureWarning", 1, 2),
    ],
)
def test_the_command_stops_only_at_a_warning_that_points_at_our_code(kind, level, status):
    code = PLANT.format(kind=kind, level=level)
    code += f"import runpy; runpy.run_path({str(CHECK)!r}, run_name='__main__')"
    result = subprocess.run([sys.executable, "-c", code, *LINE], capture_output=True, text=True)
    assert result.returncode == status
    assert result.stderr.strip().endswith("Warning: planted" if status == 1 else "went on.")


def test_a_test_fails_at_such_a_warning_only_with_the_check(tmp_path):
    test = f"""
def test_command():
    from typer.testing import CliRunner
    assert CliRunner().invoke(maxmargin.cli.app, {LINE}).exit_code == 2
"""
    (tmp_path / "test_planted.py").write_text(PLANT.format(kind="FutureWarning", level=2) + test)
    paths = os.pathsep.join([str(CHECK.parent), os.environ.get("PYTHONPATH", "")])
    settings = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": paths}, "capture_output": True}
    statuses = [
        subprocess.run([sys.executable, "-m", "pytest", *plugin], **settings).returncode
        for plugin in ([], ["-p", "deprecations"])
    ]
    assert statuses == [0, 1]
