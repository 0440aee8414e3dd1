"""What the end-to-end tests share: making recordings, and running ptscript on them.

Programs, captures and recordings are made once for each run of the tests, whichever test asks first, so
treat them as read-only. tests/sim/README.md has the simulator's options and the language of scenarios.
"""

import atexit
import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PTSCRIPT_BUILD", ROOT / "build")).resolve()
# A build with sanitizers, whose programs are to be tested in place of BUILD's.
SANITIZED = os.environ.get("PTSCRIPT_SANITIZED")
TESTED = Path(SANITIZED or BUILD)
PTSCRIPT = TESTED / "cmd/ptscript"
PTSIM = BUILD / "tests/sim/ptsim"
PROGRAMS = ROOT / "tests/programs"

# The path of a perf that is to take ptscript's place, to show that the tests expect what perf prints.
REFERENCE = os.environ.get("PTSCRIPT_REFERENCE")

# A folder in which to leave all that the tests made.
KEEP = os.environ.get("PTSCRIPT_KEEP")

WORK = Path(tempfile.mkdtemp(prefix="ptscript-tests-", dir=KEEP))
if not KEEP:
    atexit.register(shutil.rmtree, WORK, ignore_errors=True)

# No build-id cache and no configuration of the user's.
ENVIRONMENT = os.environ | {"HOME": str(WORK), "DEBUGINFOD_URLS": "", "LC_ALL": "C"}


def run(*command, **options):
    """Runs a command, whatever its exit status. `options` go to subprocess.run."""
    options = {"env": ENVIRONMENT, "timeout": 120, "encoding": "utf-8", "errors": "replace"} | options
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run([str(word) for word in command], stderr=subprocess.PIPE, check=False, **options)


def output_of(*command, **options):
    """What a command prints. It must succeed."""
    result = run(*command, **options)
    if result.returncode != 0:
        raise RuntimeError(f"{' '.join(result.args)} ended with {result.returncode}:\n{result.stderr}")
    return result.stdout


def ptscript(*arguments, **options):
    return run(PTSCRIPT, *arguments, **options)


def script(recording, *arguments, **options):
    """What ptscript prints for a recording, in perf 7.3's dialect."""
    program = [REFERENCE, "script", "-f"] if REFERENCE else [PTSCRIPT, "--compat=7.3"]
    return output_of(*program, "-i", recording, *arguments, **options)


def scratch():
    """A new folder, for one test alone."""
    return Path(tempfile.mkdtemp(dir=WORK))


def once(key, make):
    """A folder that `make` has filled: now, or for an earlier test in any process of this run."""
    folder = WORK / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.with_suffix(".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            folder.with_suffix(".done").touch()
    return folder


def compile_program(name, *flags, source=None):
    """Compiles tests/programs/`name`, or else the text `source` under that name."""
    stem = Path(name).stem

    def make(folder):
        path = PROGRAMS / name if source is None else folder / name
        if source is not None:
            path.write_text(textwrap.dedent(source))
        # Only Debian's own compiler is sure to have 32-bit libraries.
        compiler = ("/usr/bin/" if "-m32" in flags else "") + ("c++" if path.suffix == ".cc" else "cc")
        output_of(compiler, "-O2", "-g", path, *flags, "-o", folder / stem)

    return once(("compile", name, flags, source), make) / stem


def capture(*command):
    """Runs a command under QEMU. The loader reads the environment, so a fixed one keeps the flow the same."""

    def make(folder):
        output_of(PTSIM, "capture", "--stacks", folder / "capture", *command, env={"PATH": "/usr/bin:/bin"})

    return once(("capture", command), make) / "capture"


def tangle():
    """The capture of tangle.cc."""
    plugin = compile_program("plugin.c", "-shared", "-fPIC")
    return capture(compile_program("tangle.cc", "-std=c++20", "-pthread"), plugin)


def encode(captured, *options):
    """The recording of a capture. A file that an option names is written beside it."""

    def make(folder):
        output_of(PTSIM, "encode", *options, "perf.data", captured, cwd=folder)

    return once(("encode", captured, options), make) / "perf.data"


class TrueBranch(NamedTuple):
    tid: int
    kind: str
    source: int
    target: int
    seen: bool
    instructions: int
    stack: list  # return addresses, outermost first


def true_flow(captured, *options):
    """What really ran in `encode(captured, *options)`."""
    recording = encode(captured, *options, "--true-flow=flow")
    for line in recording.with_name("flow").read_text().splitlines():
        tid, kind, source, target, seen, instructions, _, *stack = line.split()
        stack = [int(address, 16) for address in stack]
        yield TrueBranch(
            int(tid), kind, int(source, 16), int(target, 16), seen == "1", int(instructions), stack
        )


def scenario(text):
    """A scenario's recording. Its folder holds the binaries, and serves as --symfs."""

    def make(folder):
        (folder / "scenario").write_text(textwrap.dedent(text))
        output_of(PTSIM, "scenario", folder / "scenario", folder)

    return once(("scenario", text), make) / "perf.data"


def without_margins(text):
    return "\n".join(line.rstrip() for line in textwrap.dedent(text).splitlines()).strip("\n")


class PerfAgrees(unittest.TestCase):
    """Tests that go through `script` alone. The comparison runs them on perf too."""

    maxDiff = None

    def check(self, text, arguments, expected):
        """Decodes a scenario. The margins of the output do not count; all other spaces do."""
        recording = scenario(text)
        printed = script(recording, "--symfs", recording.parent, *arguments.split())
        self.assertEqual(without_margins(expected), without_margins(printed))


def perf_differs(reason):
    """Marks a test of PerfAgrees as an exception: perf must run, and print something else."""

    def mark(test):
        @functools.wraps(test)
        def on_perf(self):
            with self.assertRaises(AssertionError, msg=f"perf agrees, though {reason}"):
                test(self)

        return on_perf if REFERENCE else test

    return mark


# The fields that most scenarios look at.
FLOW = "--itrace=be -F flags,ip,sym,symoff,addr"
TIMED_FLOW = "--itrace=be --ns -F time,flags,ip,sym,symoff,addr"

# For the tests of what perf does after an error, where ptscript's default is more careful.
AS_PERF = "" if REFERENCE else " --recovery=perf"
