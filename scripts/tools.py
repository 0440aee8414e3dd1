"""What the Python scripts share: where the programs and the recordings are, and what a run costs."""

import functools
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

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


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


class Costs(NamedTuple):
    wall: Cost
    cpu: Cost


def cpu_time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: list[str], piped: bool = False) -> Costs:
    # A child of Python would start with Python's own memory as its peak; one of `time` does not.
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile("w+") as messages:
        cpu_start, start = cpu_time_of_children(), time.perf_counter()
        with subprocess.Popen(
            ["time", "--format=%M", f"--output={report.name}", *command],
            stdout=subprocess.PIPE if piped else subprocess.DEVNULL,
            stderr=messages,
            env=ENVIRONMENT,
        ) as process:
            if piped:
                subprocess.run(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            messages.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{messages.read()}")
        megabytes = int(report.read()) / 1024
        return Costs(Cost(seconds, megabytes), Cost(cpu_time_of_children() - cpu_start, megabytes))
