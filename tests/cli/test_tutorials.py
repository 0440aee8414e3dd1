"""Runs the manual's tutorials as they are written, with the simulator in the place of `perf record`."""

import os
import re
import unittest

import support

PERF = f"""#!/bin/sh
# perf record -e EVENT -o FILE -- COMMAND...
set -e
case $3 in *cyc*) cyc=--cyc ;; esac
file=$5
shift 6
'{support.PTSIM}' capture "$file.capture" "$@"
'{support.PTSIM}' encode $cyc "$file" "$file.capture" >&2
"""


def run_tutorial(name, folder):
    """Yields each command, the output that the page shows, and the real one."""
    page = (support.ROOT / "man" / name).read_text()
    tools = support.scratch()
    (tools / "perf").write_text(PERF)
    (tools / "perf").chmod(0o755)
    (tools / "ptscript").symlink_to(support.PTSCRIPT)
    environment = support.ENVIRONMENT | {"PATH": f"{tools}:{support.ENVIRONMENT['PATH']}"}
    for file, source in re.findall(r"```c\n// (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / file).write_text(source)
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, _, shown = step.partition("\n")
            yield command, shown, support.output_of("sh", "-c", command, cwd=folder, env=environment)


def wording(text):
    """Counts, and with them the order of rows, differ from one compiler to the next."""
    return sorted(re.findall(r"[A-Za-z_]+", text))


class Tutorials(unittest.TestCase):
    def printed_by(self, name):
        printed = ""
        for command, shown, real in run_tutorial(name, support.scratch()):
            self.assertEqual(wording(shown), wording(real), command)
            printed += real
        return printed

    def test_diff_names_the_slower_function_and_fails(self):
        printed = self.printed_by("ptscript-baseline-tutorial.7.md")
        self.assertRegex(printed, r"function\nchanged .* find \(names\)\n +find calls strcmp: 210 -> 2000")
        self.assertTrue(printed.endswith("FAIL\nstatus 1\nstatus 1\n"), printed)

    def test_explain_names_the_rehash(self):
        printed = self.printed_by("ptscript-latency-tutorial.7.md")
        self.assertIn("calls: 300 whole, 0 cut", printed)
        self.assertIn("this:   request:193 ", printed)
        self.assertIn("cause: request > insert > rehash,", printed)

    @unittest.skipUnless(
        os.environ.get("PTSCRIPT_BROWSER"), "it needs Chromium; .ci/run sets PTSCRIPT_BROWSER"
    )
    def test_speedscope_opens_the_timeline(self):
        folder = support.scratch()
        list(run_tutorial("ptscript-latency-tutorial.7.md", folder))
        page = support.output_of(support.ROOT / "scripts/view-timeline", folder / "slow.json", env=os.environ)
        self.assertLessEqual({"request", "parse", "insert", "rehash", "place"}, set(page.split()))
