"""A mode that needs few steps gets few from the walk. It must print what it would print given them all."""

import re
import unittest

from support import PTSCRIPT, encode, output_of, scenario, script, tangle

WAYS = (
    ("--cpus=3",),
    ("--cpus=2", "--cyc"),
    ("--per-thread", "--timestamps", "--deferred-tips", "--long-tnts"),
    ("--cpus=2", "--cyc", "--deferred-tips", "--overflow-every=3000"),
)


def recordings():
    return [encode(tangle(), "--max-blocks=150000", *way) for way in WAYS]


def without_ipc(text):
    return re.sub(r" \t IPC: .*\) ", "", text)


class Grains(unittest.TestCase):
    """IPC needs a step for each block, and so do the lines that ran."""

    def check(self, itrace, fields, *options):
        for way, path in zip(WAYS, recordings(), strict=True):
            with self.subTest(way=way):
                coarse = script(path, itrace, *options, "--ns", "-F", fields)
                fine = without_ipc(script(path, itrace, *options, "--ns", "-F", fields + ",ipc"))
                self.assertGreater(coarse.count("\n"), 3)
                self.assertTrue(coarse == fine)

    def test_events_alone(self):
        self.check("--itrace=pe", "tid,time,event")

    def test_calls_and_returns(self):
        self.check("--itrace=cre", "tid,time,flags,ip,sym,callindent")

    def test_calls_alone(self):
        self.check("--itrace=ce", "tid,time,flags,ip,addr")

    def test_branches_of_chosen_places(self):
        for choice in ("--symbols=strcmp,check_match", "--dsos=ld-linux-x86-64.so.2"):
            self.check("--itrace=be", "tid,time,flags,ip,sym,dso,addr", choice)
            self.check("--itrace=be", "tid,time,flags,ip,sym,dso,callindent", choice)

    def test_a_stack_sees_the_branches_that_are_not_chosen(self):
        # The thread is on two CPUs at once, and perf forgets its stack at each branch on the other.
        path = scenario(
            """
            record cpus=2 switches=none
            code app
            main:   call one
                    nop
            one:    call two
                    nop
            two:    jz .on
                    nop
            .on:    jmp *%rax
            spin:   jz spin
            end
            exec app
            cpu 0; time 1000090000; itrace-start; cpu 1; itrace-start
            cpu 1; time 1000100000; psb+; mode.exec 64; tip.pge spin; tnt t; tsc 1000100200; tnt t; aux
            cpu 0; time 1000100100; psb+; mode.exec 64; tip.pge main; tnt t; tsc 1000100300; tip main; tnt t; aux
            """
        )
        options = ("--symfs", path.parent, "--recovery=perf", "--itrace=b", "-Fip,sym,callindent")
        calls = [line for line in script(path, *options).splitlines() if line.endswith((" main", " one"))]
        self.assertEqual(4, len(calls))
        self.assertEqual(calls, script(path, *options, "-Smain,one").splitlines())

    def test_skipping_counts_branches_that_are_not_chosen(self):
        self.check("--itrace=bs5000", "tid,time,ip,sym,dso", "--symbols=strcmp")

    def test_periods_longer_than_the_time_between_ticks(self):
        self.check("--itrace=i4096tge", "tid,time,period,ip")

    def test_periods_shorter_than_that(self):
        self.check("--itrace=i512te", "tid,time,period,ip")

    def test_counts_of_functions(self):
        def profile(path, *options):
            return output_of(PTSCRIPT, "profile", "-i", path, "--format=folded", *options)

        # A range of time makes a report take every branch.
        for path in recordings()[:2]:
            self.assertEqual(profile(path, "--time=1,"), profile(path))
