import subprocess
import sys

import pytest

from textimate.cli.main import COMMANDS
from textimate.core.errors import TextimateError, import_extra


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(cli, name):
    finished = cli(name, "--help")
    assert finished.code == 0 and f"textimate {name}" in " ".join(
        finished.out.partition("Example")[2].split()
    )


def test_help_imports_nothing_heavy():
    program = (
        "import contextlib, sys; from textimate.cli.main import main\n"
        "with contextlib.suppress(SystemExit): main(['--help'])\n"
        "print({'polars', 'numpy', 'fastapi'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "set()"


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(TextimateError, match=r'pip install "\.\[llm\]"'):
        import_extra("a_module_that_is_absent", "llm")
