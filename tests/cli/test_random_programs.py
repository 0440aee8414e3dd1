"""Random programs under random schedules decode to the flow that made them.

A seed settles everything. The programs use no C library and their threads share no memory, so QEMU captures
the same blocks at every run. PTSCRIPT_RANDOM_PROGRAMS sets how many are tried.
"""

import itertools
import os
import random
import unittest

from support import capture, compile_program, encode
from test_true_flow import printed_branches, true_branches

PROGRAMS = int(os.environ.get("PTSCRIPT_RANDOM_PROGRAMS", "8"))
FUNCTIONS = 10
FAR = '.section .far, "ax"'


class Program:
    """x86 assembly that runs in 32 or 64 bits. %ebx is a random number, and a call uses up some of %ebp."""

    def __init__(self, chance):
        self.chance, self.bits = chance, chance.choice((64, 64, 32))
        self.labels = (f".L{n}" for n in itertools.count())
        self.ax, self.cx, self.sp = (
            f"%{'r' if self.bits == 64 else 'e'}{name}" for name in ("ax", "cx", "sp")
        )

    def system_call(self, in_64_bits, in_32_bits):
        return (
            f"mov ${in_64_bits}, %eax; syscall" if self.bits == 64 else f"mov ${in_32_bits}, %eax; int $0x80"
        )

    def toss(self):
        return f"imul $69069, %ebx; inc %ebx; bt ${self.chance.randrange(20, 32)}, %ebx"

    def statements(self, depth):
        return (
            "\n".join(self.statement(depth - 1) for _ in range(self.chance.randint(1, 4))) if depth else "nop"
        )

    def statement(self, depth):
        a, b, c = itertools.islice(self.labels, 3)
        count, callee = self.chance.randint, f"f{self.chance.randrange(FUNCTIONS)}"
        body, other = self.statements(depth), self.statements(depth // 2)
        ax, cx = self.ax, self.cx
        fueled = f"dec %ebp; js {a}"
        return self.chance.choice(
            (
                f".fill {count(1, 300)}, 1, 0x90",
                f"{self.toss()}; jc {a}\n{body}\njmp {b}\n{a}: {other}\n{b}:",
                f"{self.toss()}; jnc {a}\n{body}\n{a}:",
                f"mov ${count(1, 3)}, %ecx\n{a}: push {cx}\n{body}\npop {cx}; dec %ecx; jnz {a}",
                f"mov ${count(1, 200)}, %ecx\n{a}: loop {a}",
                f"{self.toss()}; mov ${a}, %eax; mov ${b}, %ecx; cmovc %ecx, %eax; jmp *{ax}\n"
                f"{a}: {body}\njmp {c}\n{b}: {other}\n{c}:",
                f"{fueled}; call {callee}\n{a}:",
                f"{fueled}; mov ${callee}, %eax; call *{ax}\n{a}:",
                # It is deeper than the 64 returns that the processor compresses.
                f"mov ${count(1, 150)}, %ecx; call {a}; jmp {c}\n{a}: dec %ecx; jz {b}; call {a}\n{b}: ret\n{c}:",
                f"call {a}\n{a}: pop {ax}",
                # A retpoline returns to another place than its call.
                f"call {a}; ud2\n{a}: pop {ax}; push ${b}; ret\n{b}:",
                self.system_call(39, 20),  # getpid
            )
        )

    def function(self, number):
        later = self.chance.randrange(number + 1, 2 * FUNCTIONS)
        ending = f"jmp f{later}" if later < FUNCTIONS else "ret"
        section = self.chance.choice((".text", FAR))
        return f"{section}\nf{number}:\n{self.statements(3)}\n{ending}"

    def thread(self, label):
        calls = "".join(f"; call f{self.chance.randrange(FUNCTIONS)}" for _ in range(4))
        leave = f"xor %ebx, %ebx; xor %edi, %edi; {self.system_call(60, 1)}"
        return f"{label}: mov ${self.chance.getrandbits(31)}, %ebx; mov $60, %ebp{calls}\n{leave}"

    def text(self):
        threads = [f"thread{n}" for n in range(self.chance.randint(1, 5))]
        # CLONE_VM, FS, FILES, SIGHAND, THREAD and SYSVSEM; then the stack.
        flags, stack = ("%edi", "%esi") if self.bits == 64 else ("%ebx", "%ecx")
        spawns = [
            f"mov $0x50f00, {flags}; mov $stacks + {n << 16}, {stack}; {self.system_call(56, 120)}\n"
            f"test %eax, %eax; jz {label}"
            for n, label in enumerate(threads[1:], 1)
        ]
        return "\n".join(
            (
                ".lcomm stacks, 5 << 16",
                # The simulator announces a mapping at its first use, which must precede the other threads.
                f"{FAR}\ntouch: ret\n.text\n.globl _start\n_start: call touch",
                *spawns,
                *map(self.thread, threads),
                *map(self.function, range(FUNCTIONS)),
                "",
            )
        )

    def capture(self):
        flags = (f"-m{self.bits}", "-nostdlib", "-static", "-Wl,--section-start=.far=0x70000000")
        return capture(compile_program("random.s", *flags, source=self.text()))


def random_schedule(chance):
    """Options of `ptsim encode` that lose nothing."""
    choices = (
        [f"--seed={chance.getrandbits(30)}"],
        [f"--cpus={n}" for n in range(1, 6)] + ["--per-thread", "--per-thread --tsc=0 --mtc=0"],
        ["--psb_period=0", "--psb_period=0", "--psb_period=1"],
        ["", "--cyc"],
        ["", "", "--noretcomp"],
        ["", "--deferred-tips"],
        ["", "--long-tnts"],
        ["", f"--chunk={chance.randint(1, 5000)}"],
        ["", f"--sample-every={chance.randint(300, 30000)}"],
    )
    return " ".join(map(chance.choice, choices)).split()


def flows(seed, *losses):
    """Each thread's true branches and its printed ones, for two schedules of one program."""
    chance = random.Random(seed)
    captured = Program(chance).capture()
    for _ in range(2):
        schedule = (*random_schedule(chance), *losses)
        split = (f"-j{chance.randint(1, 6)}", f"--chunk-size={chance.choice((1, 3000, 10**6))}")
        truth = true_branches(captured, *schedule)
        printed = printed_branches(encode(captured, *schedule), "-Ftid,flags,ip,addr", *split)
        for tid in truth.keys() | printed.keys():
            yield f"seed {seed}, thread {tid}, {' '.join(schedule + split)}", truth[tid], printed[tid]


class RandomPrograms(unittest.TestCase):
    def assert_same(self, truth, printed, case):
        self.assertTrue(truth, case)
        for index, (wanted, got) in enumerate(itertools.zip_longest(truth, printed)):
            self.assertEqual(wanted, got, f"branch {index} of {case}")

    def test_each_thread_decodes_to_its_true_flow(self):
        for seed in range(PROGRAMS):
            for case, truth, printed in flows(seed):
                self.assert_same(truth, printed, case)

    def test_an_overflow_makes_up_nothing_and_costs_only_the_jumps_and_calls_just_before_it(self):
        for seed in range(PROGRAMS // 2):
            for case, truth, printed in flows(seed, "--overflow-every=500"):
                rest = iter(truth)
                self.assertTrue(all(branch in rest for branch in printed), case)
                with_packets = ([b for b in flow if b[0] in ("jcc", "return")] for flow in (truth, printed))
                self.assert_same(*with_packets, case)
