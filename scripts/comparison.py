"""Runs ptscript and perf with the same arguments, and compares what they print.

The outputs must be the same byte for byte, with two allowances: ptscript names the PLT slots that perf
leaves unnamed, and perf's header takes the name of a PMU from the machine that it runs on.
"""

import collections
import contextlib
import itertools
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import tools

UNNAMED = re.compile(rb"(?<!\S)(\[unknown\]|(offset_0x[0-9a-f]+)?[@.]plt\S*|[0-9a-f]{6,16})(?!\S)")
HOST_PMU = re.compile(rb"^(# event : .*? type = \d+) \(\w+\)")
READ_IN_PART = 1  # ptscript's exit status
BOTH_REFUSE = "both refuse"


class Verdict(NamedTuple):
    same: bool
    text: str
    named_slots: collections.Counter[str]


def named_slot(ours: bytes, theirs: bytes) -> str | None:
    """Says how ptscript named a PLT slot, if that is all the difference."""
    ours, theirs = b" ".join(ours.split()), b" ".join(theirs.split())
    for match in UNNAMED.finditer(theirs):
        before, after = theirs[: match.start()], theirs[match.end() :]
        name = ours[len(before) : len(ours) - len(after)]
        fits = ours.startswith(before) and ours.endswith(after)
        if fits and name != match[0] and re.search(rb"[@.]plt", name):
            return f"{match[0].decode()} is {name.decode(errors='replace')}"
    return None


def compare(
    ptscript: Path, arguments: Sequence[str], version: str = "7.3", stdin: Path | None = None
) -> Verdict:
    commands = (
        [str(ptscript), f"--compat={version}", "--recovery=perf"],
        [str(tools.reference_perf(version)), "script", "-f"],
    )
    slots: collections.Counter[str] = collections.Counter()
    with contextlib.ExitStack() as stack:
        messages = stack.enter_context(tempfile.TemporaryFile())
        ours, theirs = (
            stack.enter_context(
                subprocess.Popen(
                    [*command, *arguments],
                    stdin=stack.enter_context(stdin.open("rb")) if stdin else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=tools.ENVIRONMENT,
                    bufsize=1 << 20,
                )
            )
            for command, stderr in zip(commands, (messages.fileno(), subprocess.DEVNULL), strict=True)
        )
        assert ours.stdout and theirs.stdout

        def verdict(same: bool, text: str) -> Verdict:
            ours.kill()
            theirs.kill()
            if not same:
                messages.seek(0)
                text += "".join(
                    f"\n{line}" for line in messages.read().decode(errors="replace").splitlines()[-3:]
                )
            return Verdict(same, text, slots)

        count = 0
        for count, (mine, other) in enumerate(
            itertools.zip_longest(ours.stdout, theirs.stdout, fillvalue=b""), 1
        ):
            if mine == other or HOST_PMU.sub(rb"\1", mine) == HOST_PMU.sub(rb"\1", other):
                continue
            halves = itertools.zip_longest(mine.split(b" => "), other.split(b" => "), fillvalue=b"")
            for slot in (named_slot(a, b) for a, b in halves if a != b):
                if slot is None:
                    return verdict(False, f"differs at line {count}\nperf:     {other!r}\nptscript: {mine!r}")
                slots[slot] += 1

        if ours.wait() < 0:
            return verdict(False, f"ptscript died of signal {-ours.returncode}")
        we_refuse, they_refuse = ours.returncode > READ_IN_PART, theirs.wait() != 0
        if we_refuse != they_refuse:
            return verdict(False, f"only {'ptscript' if we_refuse else 'perf'} failed")
    return Verdict(True, f"same: {count} lines" + (f", {BOTH_REFUSE}" if we_refuse else ""), slots)
