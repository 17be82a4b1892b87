import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data():
    if "CHUNKRUN_TEST_DATA" not in os.environ:
        pytest.skip("CHUNKRUN_TEST_DATA is not set")
    return Path(os.environ["CHUNKRUN_TEST_DATA"])


@pytest.fixture
def noise():
    """Makes arrays of small whole numbers, which every type holds."""
    rng = np.random.default_rng(7)
    return lambda *shape, dtype="float32": rng.integers(0, 100, shape).astype(dtype)


@pytest.fixture
def script():
    """Runs a program in a new interpreter, which must end well, and gives its output."""
    import chunkrun

    def run(text, **environment):
        program = "import chunkrun, numpy as np\n" + textwrap.dedent(text)
        path = str(Path(chunkrun.__file__).parents[1])
        done = subprocess.run(
            [sys.executable, "-B", "-c", program],
            env=os.environ | {"PYTHONPATH": path} | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run
