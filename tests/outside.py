"""Other people's data, which may not be copied into the project."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("SHARED_FOLDER") or Path(__file__).parents[2] / "shared")


def outside(name):
    """The path of a file under the shared data folder. The test is skipped where that is absent."""
    path = SHARED / "data" / name
    if not path.exists():
        pytest.skip(f"needs the outside data file {name}")
    return path
