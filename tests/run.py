#!/usr/bin/env python3
"""Runs the tests of a finished build on all cores, and counts them on its last line."""

import argparse
import collections
import functools
import multiprocessing
import os
import subprocess
import sys
import unittest
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent

# A verdict (passed, failed or skipped), and what to say about it.
Outcome = tuple[str, str]

jobs: list[functools.partial[list[Outcome]]] = []  # the workers inherit these


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def run_python(cases: list[unittest.TestCase]) -> list[Outcome]:
    result = unittest.TestResult()
    unittest.TestSuite(cases).run(result)
    faults = [
        *result.errors,
        *result.failures,
        *((case, "it was to fail") for case in result.unexpectedSuccesses),
    ]
    outcomes = [("failed", f"{case.id()}\n{text}") for case, text in faults]
    outcomes += [("skipped", f"{case.id()}: {reason}") for case, reason in result.skipped]
    outcomes += [("skipped", f"{case.id()}: a known failure") for case, _ in result.expectedFailures]
    return outcomes + [("passed", "")] * max(0, result.testsRun - len(outcomes))


def run_catch2(program: Path) -> list[Outcome]:
    report = program.with_suffix(".xml")
    report.unlink(missing_ok=True)
    run = subprocess.run([program, "--reporter=xml", "--out", report], capture_output=True, check=False)
    ending = (
        "failed",
        f"{program} ended with {run.returncode}\n{run.stderr[-8000:].decode(errors='replace')}",
    )
    try:
        cases = ElementTree.parse(report).iter("TestCase")
    except (OSError, ElementTree.ParseError):
        return [ending]
    outcomes = [
        ("passed", "")
        if case.find("OverallResult[@success='true']") is not None
        else ("failed", ElementTree.tostring(case, encoding="unicode"))
        for case in cases
    ]
    if run.returncode != 0 and "failed" not in dict(outcomes):
        outcomes.append(ending)  # a sanitizer's report, say
    return outcomes


def run_job(index: int) -> list[Outcome]:
    return jobs[index]()


def batches(cases: list[unittest.TestCase]) -> list[list[unittest.TestCase]]:
    """Each test alone, but for those whose class has a set-up to share."""
    groups: dict[object, list[unittest.TestCase]] = collections.defaultdict(list)
    for case in cases:
        shares = any(
            "setUpClass" in vars(base) for base in type(case).__mro__ if base is not unittest.TestCase
        )
        groups[type(case) if shares else case.id()].append(case)
    return list(groups.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "words", nargs="*", help="run only the end-to-end tests with one of these in their name"
    )
    parser.add_argument(
        "--reference", metavar="PERF", help="run the tests that perf agrees with, on this perf"
    )
    options = parser.parse_args()
    if options.reference:
        os.environ["PTSCRIPT_REFERENCE"] = options.reference

    cases = list(flatten(unittest.defaultTestLoader.discover(str(TESTS / "cli"))))
    support = sys.modules["support"]
    if options.reference:
        cases = [case for case in cases if isinstance(case, support.PerfAgrees)]
    if options.words:
        cases = [case for case in cases if any(word in case.id() for word in options.words)]
    elif not options.reference:
        jobs.append(functools.partial(run_catch2, support.TESTED / "tests/unit"))
    jobs.extend(functools.partial(run_python, batch) for batch in batches(cases))

    counts: collections.Counter[str] = collections.Counter()
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        for outcomes in pool.imap_unordered(run_job, range(len(jobs))):
            for verdict, text in outcomes:
                counts[verdict] += 1
                if text:
                    print(f"{verdict.upper()}: {text}", flush=True)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
