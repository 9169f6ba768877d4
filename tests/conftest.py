import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from textimate.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """No test reads or writes the user's own cache."""
    os.environ["TEXTIMATE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `textimate` with these arguments."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def needs():
    """Skip a test whose outside program is absent, except in CI, where nothing may be skipped."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def reference():
    """A JSON file of inputs or of values that other software computed."""
    return lambda name: json.loads((Path(__file__).parent / "reference" / f"{name}.json").read_text("utf-8"))
