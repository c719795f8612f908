import re
from pathlib import Path

import pytest

import maxmargin
from maxmargin.base.errors import InputError, located
from maxmargin.cli.remedies import reword
from maxmargin.table.remedies import Remedy

SOURCE = Path(maxmargin.__file__).parent


@pytest.mark.parametrize("remedy", Remedy)
def test_the_command_adds_an_option_to_every_remedy(remedy):
    error = located(InputError("It is wrong.", remedy), "In a file: ")
    assert re.fullmatch(r"In a file: It is wrong\. .*--[a-z].*", reword(error))
    assert remedy.value not in reword(error)


def test_only_the_command_names_options():
    library = set(SOURCE.rglob("*.py")) - set(SOURCE.glob("cli/**/*.py"))
    assert [path.name for path in library if re.search(r"\s--[a-z]", path.read_text())] == []
