import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import maxmargin
from maxmargin import speech

ROOT = Path(__file__).parent.parent
pages = runpy.run_path(str(ROOT / "examples" / "pages.py"))
GUIDES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("(?m)^(```python|maxmargin .* -)", page.read_text())
]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_of_a_guide_run_and_show_something(page):
    runpy.run_path(str(ROOT / "examples" / "write_samples.py"))
    shown = {}
    for example, printed in pages["run_examples"](page.read_text()):
        shown[example["language"]] = shown.get(example["language"], "") + printed
    assert shown["python" if "python" in shown else "sh"]


def words(text):
    return set(re.findall("[a-z]{3,}", text.lower()))


@pytest.mark.parametrize(
    "page", sorted(ROOT.glob("docs/walkthroughs/*.md")), ids=lambda page: page.name
)
def test_a_walk_through_needs_no_file_and_gives_what_it_shows(page):
    for example, printed in pages["run_examples"](text := page.read_text()):
        assert ("Warning" in printed) == ("Warning" in (example["shown"] or ""))
        shown = words(example["shown"] or "")
        assert len(shown - words(printed)) <= 0.2 * len(shown)  # Other libraries round otherwise.
    (picture,) = re.findall(r"images/(.*\.png)", text)
    assert Path(picture.replace("-report.png", ".html")).stat().st_size > 10_000


@pytest.mark.parametrize("name", ["comparison", "hierarchy", "intervals", "lsvr_tube", "m4_toys"])
def test_example_scripts_draw_their_pictures(name, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, "out.png", "400"])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_the_reference_lists_every_public_name():
    listed = set(re.findall(r"::: maxmargin\.(.*)", (ROOT / "docs" / "api.md").read_text()))
    exported = {*maxmargin.__all__, *(f"speech.{name}" for name in speech.__all__), "plot"}
    assert listed == {*exported, "table.explain.rules.ClusterRules"}  # It is only ever returned.
