"""Threads, chunks and shards change the time that a run takes, and nothing else."""

import hashlib
import itertools
import os
import pty
import re
import subprocess
import time
import unittest

from support import (
    ENVIRONMENT,
    PTSCRIPT,
    capture,
    compile_program,
    encode,
    output_of,
    ptscript,
    scenario,
    scratch,
)

THREADS = """
    #include <pthread.h>
    #include <stdlib.h>
    #include <unistd.h>
    static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }
    static void* sort(void* seed) {
      int numbers[300];
      unsigned state = (unsigned long)seed;
      for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 300; i++) numbers[i] = rand_r(&state) % 1000;
        qsort(numbers, 300, sizeof *numbers, compare);
        getppid();
      }
      return 0;
    }
    int main(void) {
      pthread_t threads[3];
      for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, sort, (void*)i);
      sort(0);
      for (int i = 0; i < 3; i++) pthread_join(threads[i], 0);
    }
"""

WAYS = {
    "per CPU": ("--cpus=3",),
    "with CYC": ("--cpus=2", "--cyc"),
    "per thread": ("--per-thread",),
    "with gaps": ("--overflow-every=3000", "--chunk=4096", "--lose-every=3", "--deferred-tips"),
    "snapshots": ("--snapshot=6000", "--chunk=4096"),
}
MODES = (
    "--itrace=bep --ns -F+flags,+pid",
    "--itrace=be -F+ipc,+insn --recovery=perf",
    "--itrace=i1usg --no-inline --ns",
    "--itrace=i700il4 -F+brstack",
    "--call-ret-trace",
    "--itrace=qbie",
    "--itrace=b --deltatime --ns",
)


def recording(*options):
    program = compile_program("threads.c", "-pthread", source=THREADS)
    return encode(capture(program), "--psb_period=0", *options)


def text_of(path, mode, *options):
    return output_of(PTSCRIPT, "-i", path, *mode.split(), *options)


def digest(text):
    return len(text), hashlib.sha256(text.encode()).hexdigest()


class Threads(unittest.TestCase):
    def test_output_is_the_same_for_any_threads_and_chunks(self):
        for way, options in WAYS.items():
            for mode in MODES:
                with self.subTest(way=way, mode=mode):
                    path = recording(*options)
                    whole = text_of(path, mode, "-j1", "--chunk-size=100000000")
                    self.assertNotEqual("", whole)
                    for split in ("-j1 --chunk-size=7", "-j2", "-j5 --chunk-size=1"):
                        self.assertEqual(digest(whole), digest(text_of(path, mode, *split.split())), split)

    def test_every_instruction_is_the_same_for_any_threads_and_chunks(self):
        path = recording("--cpus=2", "--cyc")
        self.assertEqual(
            digest(text_of(path, "--insn-trace", "-j1")),
            digest(text_of(path, "--insn-trace", "-j3", "--chunk-size=1")),
        )

    def test_a_sample_just_past_the_end_of_a_batch_waits_for_other_cpus(self):
        path, mode = recording("--cpus=3"), "--itrace=i23i --ns -F cpu,time,ip"
        self.assertEqual(
            digest(text_of(path, mode, "-j1", "--chunk-size=100000000")),
            digest(text_of(path, mode, "-j1", "--chunk-size=1")),
        )

    def test_a_stray_cyc_packet_does_not_change_the_ipc_before_it(self):
        path = scenario(
            f"""
            code app
            main: nop
                  jnz main
            end
            exec app
            psb; tsc 1000001000; tma 0 0; cbr 20; mode.exec 64; fup main; psbend
            {"; ".join(f"mtc {i % 256}; tnt tt" for i in range(1, 600))}
            cyc 5; tnt t
            """
        )
        mode = f"--itrace=i7i -F ip,ipc --symfs={path.parent} -j1"
        self.assertEqual(digest(text_of(path, mode, "--chunk-size=1")), digest(text_of(path, mode)))

    def test_instructions_after_a_stray_fup_begin_at_its_address(self):
        path = scenario(
            """
            code app
            main:   syscall
            other:  nop
                    nop
                    jz other
            end
            exec app
            psb+ main; tip.pgd; fup other; tnt t
            """
        )
        printed = text_of(path, f"--itrace=i0ns -F ip --symfs={path.parent}")
        self.assertEqual(["401000", "401002", "401003", "401004"], printed.split())

    def test_a_transaction_outlasts_the_end_of_a_batch(self):
        rounds = "mode.tsx begin; fup loop; tnt t; mode.tsx abort; fup late; tip main; " * 400
        path = scenario(
            f"""
            code app
            main:   nop
            loop:   jz next
                    nop
            next:   nop
            late:   nop
                    jmp main
            end
            exec app
            psb+ main; {rounds}
            """
        )
        mode = f"--itrace=i1i -F flags,ip --symfs={path.parent} -j1 --chunk-size=1"
        flags = [line.split()[:-1] for line in text_of(path, mode).splitlines() if line.endswith("401004")]
        self.assertEqual([["x"]] * 400, flags)

    def test_a_thread_starts_from_the_last_branch_even_if_that_is_in_another_batch(self):
        path = scenario(
            f"""
            code app
            main:   jz main
            other:  jz other
            last:   jmp main
            end
            exec app; fork 200
            psb+ main; tnt t
            {"pad;" * 1024}
            tnt t; wait 1000; switch 200; wait 1000; tsc; tnt n; tnt n; tnt t
            """
        )
        options = ("profile", "-i", path, "--symfs", path.parent, "--format=json", "-j1")
        self.assertEqual(output_of(PTSCRIPT, *options), output_of(PTSCRIPT, *options, "--chunk-size=1"))

    def test_a_thread_has_run_until_its_last_branch_whatever_follows_that(self):
        path = scenario(
            f"""
            code app
            main:   jz main
                    .fill 300, 1, 0x90
                    jmp *%rax
            end
            exec app; fork 200
            psb+ main; {"pad;" * 1024} tnt t
            wait 1000; switch 200; wait 1000; tsc; tnt n; tip main
            """
        )
        options = ("timeline", "-i", path, "--symfs", path.parent, "-j1")
        self.assertEqual(output_of(PTSCRIPT, *options), output_of(PTSCRIPT, *options, "--chunk-size=1"))

    def test_a_slow_reader_that_splices_gets_the_same(self):
        path = recording("--cpus=3")
        piped = output_of("sh", "-c", '"$0" -i "$1" --itrace=be -j3 | pv -q -L 40m | cat', PTSCRIPT, path)
        self.assertEqual(digest(text_of(path, "--itrace=be", "-j1")), digest(piped))


class Turns(unittest.TestCase):
    """With CYC packets the CPUs take turns every few branches, and their times are often equal."""

    def lines(self, mode):
        return text_of(recording("--cpus=4", "--cyc"), mode).splitlines()

    def test_calls_come_in_the_order_that_they_have_among_all_branches(self):
        fields = "--ns -F cpu,time,flags,ip"
        calls = [line for line in self.lines(f"--itrace=c {fields}") if " call " in line]
        self.assertTrue(any(a[:5] != b[:5] and a[5:22] == b[5:22] for a, b in itertools.pairwise(calls)))
        self.assertEqual([line for line in self.lines(f"--itrace=b {fields}") if " call " in line], calls)

    def test_samples_of_a_period_come_in_the_order_that_they_have_among_branches(self):
        fields = "--ns -F cpu,time,event,ip"
        among = [line for line in self.lines(f"--itrace=bi50ns {fields}") if "instructions" in line]
        alone = self.lines(f"--itrace=i50ns {fields}")
        self.assertGreater(len(alone), 1000)
        self.assertEqual([line.split() for line in among], [line.split() for line in alone])

    def test_a_line_shows_its_own_microsecond(self):
        exact = self.lines("--itrace=b --ns -F cpu,time")
        self.assertEqual(
            [re.sub(r"\d{3}:", ":", line) for line in exact], self.lines("--itrace=b -F cpu,time")
        )
        # With --reltime each line's time is worked out by itself.
        times = [int(line.split()[1].strip(":").replace(".", "")) for line in exact]
        since = [
            int(line.strip(": ").replace(".", "")) for line in self.lines("--itrace=b --ns --reltime -F time")
        ]
        self.assertEqual([time - times[0] for time in times], since)


class Probes(unittest.TestCase):
    def test_one_after_a_branch_that_is_not_taken_comes_in_the_order_of_its_time(self):
        path = scenario(
            """
            record cpus=2
            code app
            main:   jz main
            990:    nop
                    .pushsection .note.stapsdt, "", "note"
                    .4byte 8, 29, 3
                    .asciz "stapsdt"
                    .8byte 990b, 0, 0
                    .asciz "p", "n", ""
                    .balign 4
                    .popsection
                    jz main
            end
            exec app; fork 200
            cpu 1; thread 200; itrace-start
            time 1000010000; psb+ main; tnt t; tsc 1000010050; tnt t; tsc 1000010200; tnt t; aux
            cpu 0; thread 100
            time 1000010000; psb+ main; tnt t; tsc 1000010100; tnt n; tnt t; aux
            """
        )
        lines = text_of(path, f"--usdt --itrace=b --ns -F time,event --symfs={path.parent}").splitlines()
        times = [line.split()[0] for line in lines]
        self.assertEqual(1, sum("sdt_p:n" in line for line in lines))
        self.assertEqual(sorted(times), times)


class Shards(unittest.TestCase):
    def check(self, path, mode, count):
        parts = [text_of(path, mode, f"--shard={k}/{count}") for k in range(1, count + 1)]
        self.assertEqual(digest(text_of(path, mode)), digest("".join(parts)))
        return parts

    def test_parts_join_to_the_whole(self):
        for way, options in WAYS.items():
            for mode in (MODES[0] + " --header --show-task-events --show-switch-events", *MODES[3:5]):
                with self.subTest(way=way, mode=mode):
                    self.check(recording(*options), mode, 3)

    def test_parts_are_of_about_one_size(self):
        for options in (("--cpus=3",), ("--per-thread",), ("--cpus=1", "--cyc")):
            sizes = [len(part) for part in self.check(recording(*options), "--itrace=b", 2)]
            self.assertLess(max(sizes), 2 * min(sizes), options)

    def test_two_cpus_that_tick_together_keep_their_turns(self):
        for head_start in range(2):
            text = "record cpus=2\ncode app\nmain: jz main\nend\nexec app; fork 200\n"
            for cpu in range(2):
                text += f"cpu {cpu}; thread {100 + 100 * cpu}; time 1000010000; itrace-start\n"
                for tick in range(cpu * head_start, 3000):
                    time = 1000020000 + 100 * tick
                    text += f"time {time}; psb+ main; tnt t\n" if tick % 51 < 2 else f"tsc {time}; tnt t\n"
                text += "aux\n"
            path = scenario(text)
            self.check(path, f"--itrace=b --ns -F cpu,time --symfs={path.parent}", 7)

    def test_errors_in_missing_files_are_not_repeated(self):
        self.check(recording("--cpus=1"), f"--itrace=be --symfs={scratch()}", 4)

    def test_recorded_samples_alone(self):
        parts = self.check(recording("--sample-every=3000"), "--no-itrace", 3)
        self.assertNotIn("", parts)

    def test_gnu_parallel_joins_them(self):
        path = recording("--cpus=3")
        command = (PTSCRIPT, "-i", path, "--itrace=be", "--shard={}/3")
        joined = output_of("parallel", "--will-cite", "--keep-order", *command, ":::", 1, 2, 3)
        self.assertEqual(digest(text_of(path, "--itrace=be")), digest(joined))

    def test_a_part_that_does_not_exist_is_refused(self):
        for part in ("0/2", "3/2", "1", "a/b"):
            result = ptscript("-i", recording("--cpus=3"), f"--shard={part}")
            self.assertEqual((2, ""), (result.returncode, result.stdout))
            self.assertIn("K from 1 to N", result.stderr)


class Pipes(unittest.TestCase):
    def start(self, **streams):
        command = (PTSCRIPT, "-i", recording("--cpus=3"), "--insn-trace", "-j1", "--chunk-size=1000")
        return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, **streams)

    def test_a_reader_that_leaves_ends_the_run_quietly(self):
        with self.start(stderr=subprocess.PIPE) as run:
            self.assertIn(b"insn:", run.stdout.readline())
            run.stdout.close()
            self.assertEqual((b"", 0), (run.stderr.read(), run.wait()))

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            result = ptscript("-i", recording("--cpus=3"), "--itrace=b", stdout=full)
        self.assertEqual(2, result.returncode)
        self.assertEqual("ptscript: cannot write the output: No space left on device\n", result.stderr)

    def test_a_long_run_shows_a_bar_on_a_terminal(self):
        ours, theirs = pty.openpty()
        with self.start(stderr=theirs) as run:
            run.stdout.readline()
            time.sleep(1.1)  # a reader that stalls makes the run a long one
            run.stdout.read()
        os.set_blocking(ours, False)
        self.assertRegex(os.read(ours, 4096), rb"\[#* *\] +\d+% +[\d.]+ MB/s +\d+:\d\d left")
        os.close(ours)
        os.close(theirs)
