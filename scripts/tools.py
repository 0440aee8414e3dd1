"""What the Python scripts share: where the programs and the recordings are."""

import functools
import os
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
ROOT = SCRIPTS.parent
BUILD = Path(os.environ.get("PTSCRIPT_BUILD", ROOT / "build")).resolve()
PTSCRIPT = BUILD / "cmd/ptscript"
PTSIM = BUILD / "tests/sim/ptsim"

# A home with nothing in it: no build-id cache, and no configuration of the user's.
ENVIRONMENT = os.environ | {"HOME": "/nonexistent", "DEBUGINFOD_URLS": ""}


def path_from(script: str, *arguments: str) -> Path:
    return Path(subprocess.check_output([SCRIPTS / script, *arguments], text=True).strip())


@functools.cache
def reference_perf(version: str = "7.3") -> Path:
    return path_from("reference-perf", version)


@functools.cache
def dlfilter(name: str) -> Path:
    """Builds one of the tests' filters."""
    built = BUILD / f"{name}.so"
    source = ROOT / f"tests/programs/{name}_filter.c"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
    return built


def corpus(*parts: str) -> Path:
    return path_from("make-corpus", *parts)
