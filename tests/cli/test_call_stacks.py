"""The call-stack model, against the stacks that the simulator read from memory."""

import bisect
import unittest

from support import capture, compile_program, encode, scenario, script, true_flow

THUNKS = ("-mindirect-branch=thunk", "-mfunction-return=thunk", "-fcf-protection=none")
PERIOD = 11


def sampled_stacks(recording, *options):
    """The return addresses, outermost first, at every PERIODth instruction."""
    text = script(
        recording, f"--itrace=i{PERIOD}ig200", "--max-stack=200", "--no-inline", "-F", "ip", *options
    )
    chains = [
        [int(line.split()[0], 16) for line in sample.strip().splitlines()] for sample in text.split("\n\n")
    ]
    return [chain[:0:-1] for chain in chains if chain]


def call_depths(recording, *options):
    """The depth after each call, by the call's address."""
    for line in script(recording, "--itrace=c", "-F", "hw:callindent,ip", *options).splitlines():
        if len(line.split()) > 1:
            yield (len(line) - len(line.lstrip())) // 4, line.split()[0]


class TrueStacks(unittest.TestCase):
    def assert_true_stacks(self, name, *flags):
        captured = capture(compile_program(name, *flags))
        # Each CPU counts its own period.
        truth = list(true_flow(captured, "--cpus=1"))
        counts = [branch.instructions for branch in truth]
        sampled = sampled_stacks(encode(captured, "--cpus=1"))
        self.assertEqual(len(sampled), counts[-1] // PERIOD)
        for index, stack in enumerate(sampled):
            last = bisect.bisect_left(counts, (index + 1) * PERIOD) - 1
            # Call chains show offsets in files, which agree with addresses within a page.
            expected = [address & 0xFFF for address in truth[last].stack] if last >= 0 else []
            self.assertEqual(expected, [address & 0xFFF for address in stack], truth[last])

    def test_detours(self):
        self.assert_true_stacks("detours.cc", "-static-libstdc++", "-static-libgcc", "-no-pie")

    def test_detours_without_symbols(self):
        self.assert_true_stacks("detours.cc", "-static", "-s")

    def test_detours_through_retpolines_and_return_thunks(self):
        self.assert_true_stacks("detours.cc", "-static-libstdc++", "-static-libgcc", *THUNKS)

    def test_detours_in_32_bits(self):
        self.assert_true_stacks("detours.cc", "-m32", "-static-libstdc++", "-static-libgcc")

    def test_recursion_without_symbols(self):
        self.assert_true_stacks("recursive_detours.cc", "-static-libstdc++", "-static-libgcc", "-s")


class Gaps(unittest.TestCase):
    SOURCE = """
        volatile int sink;
        __attribute__((noipa)) void leaf(void) { for (int i = 0; i < 9; i++) sink++; }
        __attribute__((noipa)) void middle(void) { leaf(); leaf(); sink++; }
        __attribute__((noipa)) void outer(void) { middle(); sink++; }
        int main(void) { for (int i = 0; i < 3000; i++) outer(); }
    """

    def deepest(self, *options):
        captured = capture(compile_program("loop.c", "-static", source=self.SOURCE))
        depths = call_depths(encode(captured, "--overflow-every=100", "--cpus=1"), *options)
        return max(depth for depth, name in depths if name == "leaf")

    def test_overflows_build_no_staircase(self):
        self.assertLess(self.deepest(), 10)

    def test_perfs_recovery_makes_no_guess(self):
        self.assertGreater(self.deepest("--recovery=perf"), self.deepest())


class Scenarios(unittest.TestCase):
    def depths(self, text):
        recording = scenario(text)
        depths = list(call_depths(recording, "--symfs", recording.parent))
        return [(name, depth - depths[0][0]) for depth, name in depths]

    def test_signal_through_a_traced_kernel(self):
        depths = self.depths("""
            record kernel
            code app
            main:     call work
                      call after
            work:     syscall
            back:     ret
            after:    jmp *%rax
            handler:  call leaf
                      ret
            leaf:     ret
            restorer: syscall
            end
            code vmlinux
            entry:    sysretq
            end
            exec app
            psb+; mode.exec 64; tip.pge main; tip entry; tip handler; tnt t; tip restorer
            tip entry; tip back; tip main+5; tip.pgd
        """)
        self.assertEqual(depths[:5], [("work", 0), ("entry", 1), ("leaf", 2), ("entry", 1), ("after", 0)])

    def test_callback_into_an_address_filter_keeps_its_caller(self):
        depths = self.depths("""
            code app
            main:     call sort
                      call leaf
                      jmp *%rax
            compare:  call leaf
                      ret
            leaf:     ret
            sort:     call *%rax
            sorted:   ret
            end
            filter main sort
            exec app
            psb+; mode.exec 64; tip.pge main; tip.pgd sort; tip.pge compare; tnt t; tip.pgd sorted
            tip.pge main+5; tnt t; tip.pgd
        """)
        self.assertEqual([depth for name, depth in depths if name == "leaf"], [1, 0])
