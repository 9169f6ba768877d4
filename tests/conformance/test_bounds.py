import os
import subprocess
import sys
from pathlib import Path


def test_the_kernels_stay_within_their_arrays(tmp_path):
    """Compiled afresh with bounds checks, every measure fits and scores the awkward texts."""
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_OPT": "0"}
    chosen = "(test_rows_are_kept or test_no_texts) and not (encoder or llm or accurate or aspects or stance)"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    run = subprocess.run(
        [*command, Path(__file__).with_name("test_contract.py")],
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-3000:]
