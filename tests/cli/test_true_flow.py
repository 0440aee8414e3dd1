"""Real programs, against what the simulator knows that they did."""

import bisect
import collections
import functools
import shutil
import unittest

import support
from support import (
    PerfAgrees,
    capture,
    compile_program,
    encode,
    perf_differs,
    script,
    tangle,
    true_flow,
)

KINDS = ("jcc", "jmp", "call", "return")
PLUGIN = support.PROGRAMS / "plugin.c"


def detours_program():
    return compile_program("detours.cc", "-static-libstdc++", "-static-libgcc", "-no-pie")


def detours():
    return capture(detours_program())


def printed_branches(recording, *options):
    """Each thread's (kind, source, target), without the starts and ends of tracing."""
    threads = collections.defaultdict(list)
    for line in script(recording, "--itrace=b", "-F", "hw:tid,flags,ip,addr", *options).splitlines():
        if " => " not in line:
            continue
        tid, kind, *_, source, _, target = line.split()
        if kind in KINDS:
            threads[int(tid)].append((kind, int(source, 16), int(target, 16)))
    return threads


@functools.cache
def true_branches(captured, *options):
    threads = collections.defaultdict(list)
    for branch in true_flow(captured, *options):
        if branch.seen and branch.kind in KINDS:
            threads[branch.tid].append((branch.kind, branch.source, branch.target))
    return threads


class FlowTest(PerfAgrees):
    def assert_same(self, expected, printed):
        """Like assertEqual, which takes minutes to describe a difference in lists this long."""
        self.assertGreater(len(expected), 100)
        for index, (wanted, got) in enumerate(zip(expected, printed, strict=False)):
            self.assertEqual(wanted, got, f"at {index}")
        self.assertEqual(len(expected), len(printed))

    def assert_whole_flow(self, captured, *options):
        truth, printed = true_branches(captured, *options), printed_branches(encode(captured, *options))
        self.assertEqual(truth.keys(), printed.keys())
        for tid, branches in truth.items():
            self.assert_same(branches, printed[tid])

    def assert_nothing_false(self, printed, captured, *options, at_least):
        """What is printed is part of what was traced, in its order, and not all that ran."""
        truth = true_branches(captured, *options)
        for tid, branches in printed.items():
            rest = iter(truth[tid])
            for index, branch in enumerate(branches):
                self.assertTrue(branch in rest, f"branch {index} of thread {tid} never ran: {branch}")
        count, traced, ran = (
            sum(map(len, each.values())) for each in (printed, truth, true_branches(captured))
        )
        self.assertGreater(count, at_least * traced)
        self.assertLess(count, ran)


class WholeFlow(FlowTest):
    def test_threads_a_fork_and_dlopen(self):
        self.assert_whole_flow(tangle())

    def test_overlapping_snapshots(self):
        self.assert_whole_flow(tangle(), "--snapshot=300000", "--chunk=10000", "--cpus=2")

    def test_32_bit_program(self):
        self.assert_whole_flow(capture(compile_program("ifunc.c", "-m32", PLUGIN)))

    def test_static_program(self):
        self.assert_whole_flow(capture(compile_program("ifunc.c", "-static", PLUGIN)))

    def test_each_way_to_trace_and_to_record(self):
        for options in (
            "--noretcomp",
            "--cyc --psb_period=0",
            "--deferred-tips",
            "--deferred-tips --long-tnts",
            "--per-thread --tsc=0 --mtc=0",
            "--switches=cpu-wide",
            "--switches=sched",
            "--round-every=10000",
            "--buildid-mmap",
            "--format=directory",
            "--zstd=1",
            "--zstd=2",
        ):
            with self.subTest(options):
                self.assert_whole_flow(detours(), *options.split())

    def test_pipe_prints_what_a_file_does(self):
        with encode(detours(), "--format=pipe", "--zstd=2").open("rb") as pipe:
            piped = script("-", "--itrace=be", stdin=pipe)
        self.assert_same(script(encode(detours()), "--itrace=be").splitlines(), piped.splitlines())


class NoFalseBranch(FlowTest):
    @perf_differs("perf returns to calls that it saw before the missing code")
    def test_missing_library(self):
        program = detours_program()
        symfs = support.scratch()
        copy = symfs / program.relative_to("/")
        copy.parent.mkdir(parents=True)
        shutil.copy(program, copy)
        printed = printed_branches(encode(detours()), "--symfs", symfs)
        self.assert_nothing_false(printed, detours(), at_least=0.02)

    @unittest.skipIf(
        support.REFERENCE, "whether perf goes astray depends on where the threads leave the gaps"
    )
    def test_lost_data(self):
        options = ("--chunk=32768", "--lose-every=3")
        printed = printed_branches(encode(tangle(), *options))
        self.assert_nothing_false(printed, tangle(), *options, at_least=0.5)

    def test_overflows(self):
        printed = printed_branches(encode(detours(), "--overflow-every=500"))
        self.assert_nothing_false(printed, detours(), "--overflow-every=500", at_least=0.99)

    def test_snapshot_that_starts_in_a_packet(self):
        options = ("--snapshot=6001", "--psb_period=0")
        printed = printed_branches(encode(detours(), *options))
        self.assert_nothing_false(printed, detours(), *options, at_least=0.2)


class SecondOpinion(FlowTest):
    def test_libipt_walks_the_same_instructions(self):
        recording = encode(detours(), "--per-thread", "--deferred-tips", "--bare-trace=trace")
        by_libipt = support.output_of(support.PTSIM, "libipt-list", recording.with_name("trace"))
        self.assert_same(by_libipt.split(), script(recording, "--itrace=i1i", "-F", "ip").split())

    def test_instructions_between_branches_are_counted(self):
        counts = {b.instructions: b.source for b in true_flow(detours()) if b.kind in KINDS}
        printed = script(encode(detours()), "--itrace=i1i", "-F", "ip").split()
        self.assert_same(list(counts.values()), [int(printed[count - 1], 16) for count in counts])


def functions_of(program):
    """The addresses of a program's functions, by their names."""
    symbols = (line.split() for line in support.output_of("nm", "--defined-only", program).splitlines())
    return {name: int(address, 16) for address, kind, name in symbols if kind in "Tt"}


@functools.cache
def true_stacks(function):
    """The return addresses, innermost first, at each entry to a function of detours.cc."""
    entry = functions_of(detours_program())[function]
    return [branch.stack[::-1] for branch in true_flow(detours()) if branch.target == entry]


class SimulatedStack(unittest.TestCase):
    """The simulator's own stack, against what the source of detours.cc says."""

    def test_each_detour_ends_in_the_function_that_it_left(self):
        starts = sorted((address, name) for name, address in functions_of(detours_program()).items())
        markers = [name for _, name in starts if name.startswith("after_")]
        self.assertEqual(len(markers), 7)
        for marker in markers:
            [stack] = true_stacks(marker)
            callers = [starts[bisect.bisect(starts, (address,)) - 1][1] for address in stack]
            self.assertRegex(" ".join(callers), r"^detours(\.cold)? main \S+ \S+ _start$", marker)


class CallStacks(PerfAgrees):
    def assert_true_depth(self, function):
        """--call-trace indents by four spaces a frame. main's true depth gives the margin."""
        lines = script(encode(detours()), "--call-trace", "-F", "callindent").splitlines()
        indents = collections.defaultdict(list)
        for line in lines:
            indents[line.strip()].append(len(line) - len(line.lstrip()))
        expected = [4 * (len(stack) - len(true_stacks("main")[0])) for stack in true_stacks(function)]
        self.assertTrue(expected)
        self.assertEqual(expected, [indent - indents["main"][0] for indent in indents[function]])

    def test_after_a_tail_call(self):
        self.assert_true_depth("after_tail_call")

    def test_after_lazy_binding(self):
        self.assert_true_depth("after_library_call")

    @perf_differs("perf keeps the abandoned frames")
    def test_after_longjmp(self):
        self.assert_true_depth("after_longjmp")

    @perf_differs("perf keeps the abandoned frames")
    def test_after_an_exception(self):
        self.assert_true_depth("after_exception")

    @perf_differs("perf keeps the frames that were abandoned before")
    def test_after_a_signal(self):
        self.assert_true_depth("after_signal")

    @perf_differs("perf keeps the abandoned frames")
    def test_after_siglongjmp_out_of_a_handler(self):
        self.assert_true_depth("after_siglongjmp")

    @perf_differs("perf keeps the frames that were abandoned before")
    def test_after_deep_recursion(self):
        self.assert_true_depth("after_recursion")
