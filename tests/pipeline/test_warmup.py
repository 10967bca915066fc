import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.rig import stillmark

# In a process of its own, since other tests have loaded the kernels of this one.
CHECK = """
import gc, sys
from stillmark.pipeline.tracking.warmup import warm_up
from tests.pipeline.bench import Bench, settings_from
from tests.pipeline.test_live_models import CONFIG, dam_readings

def loaded():
    kernels = [found for found in gc.get_objects() if type(found).__name__ == "CPUDispatcher"]
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

warm_up(settings_from(CONFIG).site)
before = loaded()
Bench(sys.argv[1], CONFIG).send(dam_readings(), size=300)
assert before
print(*sorted(name for name, _ in loaded() - before))
"""


@pytest.mark.slow
def test_no_reading_waits_for_the_compiler(tmp_path):
    command = [sys.executable, "-c", CHECK, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)
    assert (done.stdout.split(), done.returncode) == ([], 0), done.stderr


@pytest.mark.slow
def test_check_compiles_all_that_the_next_start_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache := tmp_path / "kernels"))
    stillmark("check", "--compile")
    compiled = set(cache.rglob("*.nbc"))
    (readings := tmp_path / "readings.csv").write_text("time,value\n2026-01-01,20.1\n2026-01-02,19.9\n")
    stillmark("replay", readings, "--out", tmp_path / "out")
    assert compiled == set(cache.rglob("*.nbc")) != set()
