"""No recording, however damaged, ends in a signal, a hang or a want of memory.

PTSCRIPT_DAMAGED_COPIES sets how many copies are tried, and PTSCRIPT_DAMAGED_FILES names more
recordings to damage, with colons between them.
"""

import os
import random
import subprocess
import unittest
from pathlib import Path

import perf_data
from support import PTSCRIPT, SANITIZED, capture, compile_program, encode, ptscript, run, scenario, scratch

COMMANDS = (
    "--itrace=be",
    "--itrace=bepwx --recovery=perf -F+flags,+insn,+ipc --show-task-events --show-mmap-events",
    "--itrace=i1usgl -F+brstacksym --no-inline",
    "--call-ret-trace -j3 --chunk-size=1",
    "--itrace=qbie --shard=2/3",
    "--header -I -D",
    "info",
    "profile",
)


def originals():
    captured = capture(compile_program("empty.c", source="int main(void) {}"))
    ways = ((), ("--cyc",), ("--per-thread",), ("--format=pipe",), ("--zstd=1",), ("--sample-every=5000",))
    more = os.environ.get("PTSCRIPT_DAMAGED_FILES", "").split(":")
    return [encode(captured, "--psb_period=0", *way) for way in ways] + [Path(path) for path in more if path]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((0, 1, 3, 30))):
        # The first and last bytes describe all the others.
        at = chance.choice((chance.randrange(len(data)), chance.randrange(6000), -chance.randrange(3000)))
        at %= len(data)
        noise = chance.choice((chance.randbytes(1), chance.randbytes(8), b"\xff" * 4, bytes(8)))
        data[at : at + len(noise)] = noise
    return data[: chance.randrange(len(data))] if chance.random() < 0.3 else data


class Damage(unittest.TestCase):
    def test_every_run_ends_with_a_status_of_ours(self):
        sources, copy = originals(), scratch() / "perf.data"
        for seed in range(int(os.environ.get("PTSCRIPT_DAMAGED_COPIES", "80"))):
            chance = random.Random(seed)
            source, command = chance.choice(sources), chance.choice(COMMANDS)
            copy.write_bytes(damaged(source.read_bytes(), chance))
            with self.subTest(seed=seed, source=str(source), command=command):
                limits = () if SANITIZED else ("prlimit", f"--data={2 << 30}", "--cpu=10")
                result = run(*limits, PTSCRIPT, *command.split(), "-i", copy, stdout=subprocess.DEVNULL)
                self.assertIn(result.returncode, (0, 1, 2), result.stderr)
                self.assertNotIn("out of memory", result.stderr)

    def test_a_file_that_is_cut_short_prints_what_it_holds(self):
        whole = originals()[0]
        cut = scratch() / "perf.data"
        cut.write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
        expected = ptscript("-i", whole, "--itrace=b", "-F", "ip,addr").stdout
        result = ptscript("-i", cut, "--itrace=b", "-F", "ip,addr")
        self.assertEqual(1, result.returncode)
        self.assertGreater(len(result.stdout), len(expected) // 4)
        self.assertTrue(expected.startswith(result.stdout))

    def test_stderr_counts_each_kind_of_loss(self):
        captured = capture(compile_program("empty.c", source="int main(void) {}"))
        result = ptscript("-i", encode(captured, "--overflow-every=2000"), "--itrace=e")
        count = result.stdout.count("Overflow packet")
        self.assertGreater(count, 0)
        self.assertIn(f"overflows in the processor: {count}; trace less", result.stderr)

    def test_losses_that_the_side_band_tells_of_are_counted_by_every_command(self):
        recording = scenario("""
            code app
            main: syscall
            end
            exec app; psb+ main; tip.pgd
            side-band 2 0 7                       # LOST
            side-band 13 5                        # LOST_SAMPLES
            side-band 13 misc=0x8000 100          # and those that a filter dropped
            side-band 11 0 0 4                    # AUX, partial
            side-band 1 misc=0x1002 0 0 0 0 0x2f  # MMAP, after a timeout
        """)
        for command in ("script", "profile", "info"):
            result = ptscript(command, "-i", recording, "--symfs", recording.parent)
            for count in ("dropped: 7", "lost: 5;", "no packet marks: 1", "did not finish reading: 1"):
                self.assertIn(count, result.stdout if command == "info" else result.stderr)

    def test_an_address_where_nothing_is_mapped_gets_a_note(self):
        recording = scenario("code app\nmain: ret\nend\nexec app; psb+ main; tip 0x999000; tip.pgd")
        self.assertIn(
            "no known code", ptscript("--itrace=b", "-i", recording, "--symfs", recording.parent).stderr
        )

    def test_a_file_that_shrinks_while_it_is_read(self):
        rounds = "psb+ main; raw " + "fe" * 4000 + "\n"
        whole = scenario("code app\nmain: jnz main\nend\nexec app\n" + rounds * 100)
        copy = scratch() / "perf.data"
        copy.write_bytes(whole.read_bytes())
        command = [PTSCRIPT, "--itrace=b", "-F", "ip", "-j2", "-i", copy, "--symfs", whole.parent]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.read(1)  # it now waits for the reader, long before the end
            os.truncate(copy, 1000)
            messages = process.communicate()[1]
        self.assertEqual(1, process.returncode)
        self.assertIn(b"shrank while it was read", messages)


class ExtremeNumbers(unittest.TestCase):
    """They are to overflow nothing, which shows best under UBSan."""

    def setUp(self):
        self.recording = perf_data.Recording()
        self.event = self.recording.event("cycles")

    def test_thread_ids(self):
        for tid in (2**31 - 1, 2**31):
            self.recording.sample(self.event, 0x1000, tid=tid)
        printed = ptscript("-i", self.recording.write(), "-F", "tid").stdout
        self.assertEqual(["2147483647", "-2147483648"], printed.split())

    def test_a_percentage_of_all_time(self):
        sample_time = 21
        self.recording.features[sample_time] = self.recording.words(1, 2**64 - 1)
        self.recording.sample(self.event, 0x1000)
        self.assertEqual(
            "1000", ptscript("-i", self.recording.write(), "-Fip", "--time=0%-100%").stdout.strip()
        )
