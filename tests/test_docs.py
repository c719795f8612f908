import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import maxmargin
from maxmargin import speech
from maxmargin.cli import app

ROOT = Path(__file__).parent.parent
ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in ALL_PAGES if "```python" in page.read_text()]


def commands_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return re.findall(r"(?m)^maxmargin (.*)", "".join(blocks))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_examples_run_and_show_something(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    exec(compile(code, str(page), "exec"), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("name", ["m4_toys", "lsvr_tube"])
def test_example_scripts_draw_their_pictures(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "out.png")])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "page", [p for p in ALL_PAGES if commands_of(p)], ids=lambda page: page.name
)
def test_commands_run_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "write_samples.py"))
    for command in commands_of(page):
        result = CliRunner().invoke(app, shlex.split(command, comments=True))
        assert result.exit_code == 0, (command, result.stderr)


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"::: maxmargin\.(.*)", (ROOT / "docs" / "api.md").read_text()))
    assert listed == {*maxmargin.__all__, *(f"speech.{name}" for name in speech.__all__), "plot"}
