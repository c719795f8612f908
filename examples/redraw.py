"""Redraw every picture of the manual, and refresh the output that its pages show.

python examples/redraw.py [NAME ...]

A name is that of a page, such as forecast, or of a picture, such as m4-toys. The picture of a
report needs Chromium, and those of the benchmarks need MAXMARGIN_DATA. Times are drawn into the
comparison, so run it on an idle machine.
"""

import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import with_fresh_output

ROOT = Path(__file__).resolve().parent.parent
IMAGES = ROOT / "docs" / "images"
# Each of these scripts draws the picture of its own name, into the file that it is given.
SCRIPTS = ["comparison", "hierarchy", "intervals", "lsvr-tube", "m4-toys"]
# These leave their pictures in build/.
BENCHMARKS = {
    "minimax-bounds": ["minimax.py"],
    "speech-roc": ["speech.py", "paper"],
    "paper-adult": ["paper.py", "--times", "--sets", "adult", "--out", "build"],
    "paper-history": ["paper.py", "--sets", "heart", "--methods", "default", "--out", "build"],
}


def is_wanted(name: str) -> bool:
    return name in sys.argv[1:] or not sys.argv[1:]


def run(*arguments: object) -> None:
    subprocess.run(list(map(str, arguments)), check=True, cwd=ROOT)


def refresh(page: Path) -> None:
    """Run a page in an empty folder, and keep the pictures that it saves there."""
    with TemporaryDirectory() as folder, chdir(folder):
        page.write_text(with_fresh_output(page.read_text()))
        for picture in Path().glob("*.png"):
            shutil.copy(picture, IMAGES)
        for report in Path(folder).glob("*.html"):
            photograph(report, IMAGES / f"{report.stem}-report.png")


def photograph(report: Path, picture: Path) -> None:
    if (browser := shutil.which("chromium")) is None:
        print(f"Skipped {picture.name}, which needs chromium.")
        return
    size = "--window-size=1140,800", "--hide-scrollbars"
    run(browser, "--headless", "--no-sandbox", *size, f"--screenshot={picture}", report.as_uri())


for page in sorted(ROOT.glob("docs/walkthroughs/*.md")):
    if is_wanted(page.stem):
        refresh(page)
for name in filter(is_wanted, SCRIPTS):
    run(sys.executable, f"examples/{name.replace('-', '_')}.py", IMAGES / f"{name}.png")
for name in filter(is_wanted, BENCHMARKS):
    if "MAXMARGIN_DATA" not in os.environ:
        print(f"Skipped {name}.png, which needs MAXMARGIN_DATA.")
        continue
    script, *arguments = BENCHMARKS[name]
    run(sys.executable, f"benchmarks/{script}", *arguments)
    shutil.copy(ROOT / "build" / f"{name}.png", IMAGES)
