"""ptscript calls, profile and timeline."""

import collections
import json
import re
import unittest

import support
from support import (
    PTSCRIPT,
    capture,
    compile_program,
    encode,
    output_of,
    ptscript,
    scenario,
    script,
    tangle,
    true_flow,
)

Call = collections.namedtuple("Call", "tid ordinal start time untraced instructions ends")


def errands(*options, rounds="5"):
    return encode(capture(compile_program("errands.c"), rounds), *options)


def report(command, recording, *options):
    return output_of(PTSCRIPT, command, "-i", recording, *options)


def calls(recording, *options):
    lines = report("calls", recording, *options).splitlines()
    return [Call(*(int(word) if word.isdigit() else word for word in line.split())) for line in lines]


def profile(recording, *options):
    return json.loads(report("profile", recording, "--format=json", *options))


def timeline(recording, *options):
    return json.loads(report("timeline", recording, *options))["traceEvents"]


def true_lengths(captured, program, function):
    """The instructions in each call of a function, up to the branch that takes its frame away."""
    entry = int(re.search(rf"^(\S+) T {function}$", output_of("nm", program), re.M)[1], 16)
    lengths, waiting = [], []
    for branch in true_flow(captured):
        while waiting and len(branch.stack) < waiting[-1][1]:
            lengths[waiting.pop()[0]] += branch.instructions
        if branch.target == entry:
            waiting.append((len(lengths), len(branch.stack)))
            lengths.append(-branch.instructions)
    return lengths


class Calls(unittest.TestCase):
    def assert_true_lengths(self, name, function, *flags):
        program = compile_program(name, "-no-pie", *flags)
        expected = true_lengths(capture(program), program, function)
        self.assertTrue(expected)
        listed = calls(encode(capture(program)), function)
        self.assertEqual([(length, "whole") for length in expected], [call[-2:] for call in listed])

    def test_recursion(self):
        self.assert_true_lengths("errands.c", "recurse")

    def test_tail_calls(self):
        self.assert_true_lengths("errands.c", "tail_caller")
        self.assert_true_lengths("errands.c", "leaf")

    def test_exceptions_and_longjmp(self):
        for function in ("catch_at", "jump_to"):
            self.assert_true_lengths("recursive_detours.cc", function, "-static-libstdc++", "-static-libgcc")

    def test_a_library_function_by_its_imported_name(self):
        self.assertEqual(len(calls(errands(rounds="7"), "strlen")) - len(calls(errands(), "strlen")), 2)

    def test_a_thread_that_changes_cpu(self):
        recording = scenario("""
            record cpus=2 mtc=0
            code app
            main:   call work
                    jmp *%rax
            work:   syscall
                    ret
            end
            exec app
            psb+; mode.exec 64; tsc 1000002000; tip.pge main; tsc 1000002100; tip.pgd
            time 1000003000; switch 0; cpu 1; thread 0; time 1000006000; switch 100
            time 1000007000; psb+; mode.exec 64; tip.pge work+2; tsc 1000007300; tip main+5; tip.pgd
        """)
        [call] = calls(recording, "work", "--symfs", recording.parent)
        self.assertEqual((call.tid, call.instructions, call.ends), (100, 2, "whole"))
        self.assertAlmostEqual(call.time, 5300, delta=20)
        self.assertAlmostEqual(call.untraced, 4900, delta=20)

    def test_cpus_change_no_count(self):
        def lengths(*options):
            return sorted(call[-2:] for call in calls(encode(tangle(), *options), "work::tally"))

        self.assertEqual(len(lengths()), 7)
        self.assertEqual(lengths(), lengths("--seed=5", "--cpus=1"))

    def test_a_gap_cuts_the_calls_that_hold_it(self):
        listed = calls(errands("--overflow-every=500", rounds="2000"), "round_of")
        usual = calls(errands(), "round_of")[-1].instructions
        self.assertEqual({call.instructions for call in listed[1:] if call.ends == "whole"}, {usual})
        self.assertIn("cut", {call.ends for call in listed})

    def test_a_snapshot_starts_in_the_middle(self):
        recording = errands("--snapshot=9000", "--psb_period=0", "--cpus=1", rounds="2000")
        self.assertEqual([call.ends for call in calls(recording, "main")], ["cut"])

    def test_the_summary_gives_the_clocks_step(self):
        self.assertIn("steps of about 333 ns", report("calls", errands(), "leaf", "--summary"))

    def test_ranking_calls_that_are_shorter_than_that_step_gets_a_note(self):
        self.assertIn("too short", ptscript("calls", "leaf", "--slowest=1", "-i", errands()).stderr)
        self.assertEqual("", ptscript("calls", "leaf", "--slowest=1", "-i", errands("--cyc")).stderr)

    def test_a_trace_without_time_is_ranked_by_instructions(self):
        listed = calls(errands("--per-thread", "--tsc=0", "--mtc=0"), "recurse", "--slowest=2")
        self.assertEqual([(call.ordinal, call.time) for call in listed], [(1, "-"), (2, "-")])

    def test_a_misspelt_function(self):
        result = ptscript("calls", "recursw", "-i", errands())
        self.assertEqual(result.returncode, 2)
        self.assertIn("did you mean 'recurse'", result.stderr)

    def test_one_call_limits_sample_lines_and_profiles(self):
        call = calls(errands(), "recurse")[2]
        lines = script(errands(), "--call=recurse:3", "--itrace=cr", "-F", "flags,ip").split()[::2]
        self.assertEqual(lines, ["call"] * 3 + ["return"] * 3)
        self.assertEqual(profile(errands(), "--call=recurse:3")["total"]["instructions"], call.instructions)
        self.assertEqual(ptscript("-i", errands(), "--call=recurse:6").returncode, 2)


def marked():
    source = """
        #include <sys/sdt.h>
        __attribute__((noipa)) void begin(void) { DTRACE_PROBE(app, begin); }
        __attribute__((noipa)) void step(void) { __asm__("nop"); }
        int main(void) {
          for (volatile int round = 1; round <= 3; round++) {
            begin();
            for (volatile int i = 0; i < round; i++) step();
            DTRACE_PROBE(app, end);
          }
        }
    """
    return encode(capture(compile_program("marked.c", source=source)))


def written():
    return scenario("""
        record ptw fup_on_ptw
        code app
        main:   ptwrite %rax
                nop
                nop
                ptwrite %rax
                jmp *%rax
        end
        exec app
        psb+; mode.exec 64; tip.pge main; ptw 1 ip; fup main; ptw 2 ip; fup main+7; tip.pgd
    """)


class Regions(unittest.TestCase):
    def test_probes(self):
        first, second, third = (call.instructions for call in calls(marked(), "usdt:app:begin,end"))
        self.assertEqual(third - second, second - first)
        rows = {row["function"]: row for row in profile(marked(), "--call=usdt:begin,end:2")["functions"]}
        self.assertEqual(rows["step"]["calls"], 2)
        self.assertEqual(rows["usdt:begin,end"]["inclusive"]["instructions"], second)

    def test_ptwrites(self):
        [call] = calls(written(), "ptwrite:1,0x2", "--symfs", written().parent)
        self.assertEqual((call.instructions, call.ends), (3, "whole"))


def odd_name():
    source = r"""
        __attribute__((noipa)) void odd(void) __asm__("\"(1) a;b\\\\c\"");
        void odd(void) {}
        int main(void) { odd(); }
    """
    return encode(capture(compile_program("odd.c", source=source)))


class Profile(unittest.TestCase):
    def test_counts_add_up_to_the_instructions_traced(self):
        program = compile_program("errands.c")
        start, size = re.search(r"^(\S+) (\S+) T main", output_of("nm", "-S", program), re.M).groups()
        for options in ("", "--snapshot=5000 --psb_period=0", f"--filter=0x{start}/0x{size}@{program}"):
            recording = errands(*options.split())
            traced = len(script(recording, "--itrace=i1i", "-F", "ip").split())
            folded = report("profile", recording, "--format=folded").splitlines()
            self.assertEqual(sum(int(line.split()[-1]) for line in folded), traced, options)
            self.assertEqual(
                sum(row["self"]["instructions"] for row in profile(recording)["functions"]), traced
            )
            self.assertIn(f"# {traced} instructions", report("profile", recording))

    def test_recursion_counts_once_in_the_inclusive_cost(self):
        [row] = [row for row in profile(errands())["functions"] if row["function"] == "recurse"]
        self.assertEqual((row["calls"], row["inclusive"]["instructions"]), (5, row["self"]["instructions"]))

    def test_cycles(self):
        lines = script(errands("--cyc"), "--itrace=bA", "-F", "ip,ipc")
        cycles = sum(int(count) for count in re.findall(r"/(\d+)\)", lines))
        self.assertAlmostEqual(
            profile(errands("--cyc"), "--count=cycles")["total"]["cycles"] / cycles, 1, delta=0.01
        )
        self.assertIn("intel_pt/cyc", ptscript("profile", "-i", errands(), "--count=cycles").stderr)

    def test_a_threaded_interpreter_builds_no_staircase(self):
        source = """
            __attribute__((noipa)) void pong(int left);
            __attribute__((noipa)) void ping(int left) { if (left) pong(left - 1); }
            void pong(int left) { if (left) ping(left - 1); }
            int main(void) { ping(999); }
        """
        recording = encode(capture(compile_program("threaded.c", source=source)))
        stacks = report("profile", recording, "--format=folded", "--under=main").split()[::2]
        self.assertEqual(stacks, ["main", "main;ping", "main;ping;pong"])

    def test_names_are_escaped(self):
        self.assertIn("main;(1) a:b\\", report("profile", odd_name(), "--format=folded"))
        self.assertTrue(any(event["name"].startswith("(1) a;b\\") for event in timeline(odd_name())))

    def test_callgrind_annotate_reads_it(self):
        path = support.scratch() / "callgrind.out"
        path.write_text(report("profile", errands(), "--format=callgrind", "--own"))
        annotated = output_of("callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no", path)
        for row in profile(errands(), "--own")["functions"]:
            if row["function"] in ("main", "round_of", "leaf"):
                self.assertRegex(
                    annotated, rf"(?m)^ *{row['inclusive']['instructions']:,} .*:{row['function']}\b"
                )

    def test_ordinary_samples(self):
        recording = scenario("""
            event cycles:recorded period=100 fields=period,callchain
            code app
            main:   call leaf
                    ret
            leaf:   ret
            end
            exec app
            sample cycles:recorded leaf callchain=0xfffffffffffffe00,leaf,main+5
            sample cycles:recorded leaf callchain=0xfffffffffffffe00,leaf,main+5
            sample cycles:recorded main callchain=0xfffffffffffffe00,main
        """)
        options = ("--symfs", recording.parent, "--count=cycles:recorded")
        self.assertEqual(
            report("profile", recording, "--format=folded", *options), "main 100\nmain;leaf 200\n"
        )
        self.assertEqual(profile(recording, *options)["total"], {"cycles:recorded": 300, "samples": 3})


class Coverage(unittest.TestCase):
    SOURCE = """\
        int never(int n) {
          return n + 1;
        }
        int sign(int n) {
          if (n < 0)
            return -1;
          if (n > 100)
            return never(n);
          return 1;
        }
        int main(void) {
          int sum = 0;
          for (int i = -3; i < 7; i++)
            sum += sign(i);
          return sum != 4;
        }
    """

    def lcov(self):
        program = compile_program("covered.c", "-O0", source=self.SOURCE)
        return report("profile", encode(capture(program)), "--format=lcov")

    def test_lines_agree_with_gcov(self):
        program = compile_program("covered.c", "-O0", "--coverage", source=self.SOURCE)
        output_of(program)
        [file] = json.loads(output_of("gcov", "--json-format", "--stdout", program.with_suffix(".gcda")))[
            "files"
        ]
        by_gcov = {line["line_number"]: line["count"] for line in file["lines"]}
        ours = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)", self.lcov(), re.M)}
        braces = {number for number, line in enumerate(self.SOURCE.splitlines(), 1) if line.strip() == "}"}
        self.assertEqual(by_gcov, {line: count for line, count in ours.items() if line not in braces})

    def test_genhtml_reads_functions_and_branches(self):
        folder = support.scratch()
        (folder / "info").write_text(self.lcov())
        summary = output_of("genhtml", "--branch-coverage", "-o", folder, folder / "info")
        self.assertIn("(2 of 3 functions)", summary)
        self.assertIn("(5 of 6 branches)", summary)


class Timeline(unittest.TestCase):
    def slices(self, events):
        """Each slice's thread, name and length. They must nest."""
        open_slices = collections.defaultdict(list)
        for event in events:
            if event["ph"] == "B":
                open_slices[event["tid"]].append(event)
            elif event["ph"] == "E":
                begin = open_slices[event["tid"]].pop()
                self.assertEqual(begin["name"], event["name"])
                yield event["tid"], event["name"], round(1000 * (event["ts"] - begin["ts"]))
        self.assertFalse(any(open_slices.values()))

    def test_a_slice_for_each_call(self):
        lengths = [
            length for _, name, length in self.slices(timeline(errands("--cyc"))) if name == "round_of"
        ]
        listed = calls(errands("--cyc"), "round_of")
        for call, length in zip(listed, lengths, strict=True):
            self.assertAlmostEqual(call.time, length, delta=1)

    def test_a_track_for_each_thread_and_no_short_slice(self):
        events = timeline(encode(tangle()), "--min-duration=20us")
        slices = list(self.slices(events))
        self.assertGreaterEqual(min(length for _, _, length in slices), 20000)
        self.assertEqual(len({tid for tid, _, _ in slices}), 8)
        self.assertEqual(sum(event["name"] == "thread_name" for event in events), 8)

    def test_marks(self):
        def marks(*arguments):
            return [event["name"] for event in timeline(*arguments) if event["ph"] == "i"]

        self.assertEqual(marks(marked(), "--own"), ["app:begin", "app:end"] * 3)
        self.assertEqual(marks(written(), "--symfs", written().parent), ["ptwrite 0x1", "ptwrite 0x2"])
        self.assertIn("Overflow packet", marks(errands("--overflow-every=2000")))

    def test_slices_nest_in_snapshots_and_windows(self):
        recording = encode(tangle(), "--snapshot=20000")
        self.assertTrue(list(self.slices(timeline(recording))))
        events = timeline(errands())
        start = next(event["ts"] for event in events if event["name"] == "main") / 1e6
        names = {name for _, name, _ in self.slices(timeline(errands(), f"--time={start:.9f},"))}
        self.assertIn("round_of", names)
        self.assertNotIn("_dl_start", names)
