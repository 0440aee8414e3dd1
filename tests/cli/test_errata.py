"""The corners of the SDM where perf goes astray, and the errata of ptscript-errata(7)."""

import re

from support import PerfAgrees, perf_differs, scenario, script

CODE = """
code app
main:   jz first
skip:   nop
first:  jmp calls
calls:  call *%rax
second: jmp asks
asks:   jz main
last:   syscall
end
"""
OVERFLOW = "error 7"
FROM_SECOND = ["tr strt jmp second", "jmp second asks", "tr end syscall last"]
FROM_LAST = ["tr strt jmp last", "tr end syscall last"]
SKYLAKE = "record cyc cpuid=GenuineIntel,6,94,3"


class Flow(PerfAgrees):
    def follow(self, packets, expected, setup="", code=CODE):
        """A line is the kind of branch and the names of its ends, or the code of an error."""
        recording = scenario(f"{setup}\n{code}\nexec app\n{packets}")
        printed = script(recording, "--symfs", recording.parent, "--itrace=be", "-F", "flags,ip,sym,addr")
        printed = re.sub(r".* code (\d+):.*", r"error \1", printed)
        printed = re.sub(r" [0-9a-f]{6,} |=>| 0 \[unknown\]", " ", printed)
        self.assertEqual(expected, [" ".join(line.split()) for line in printed.splitlines()])


class Manual(Flow):
    @perf_differs("perf expands the address before it resets the last one")
    def test_the_fup_of_a_psb_is_compressed_against_zero(self):
        self.follow(
            "psb+ main; tip far; tnt t; psb; mode.exec 64; fup last form=32; psbend; tip.pgd",
            ["call main far", "return far back", "jmp back last", "tr end syscall last"],
            code="""
code app
main:   call *%rax
back:   jmp last
last:   syscall
end
code high at=0x7fff_0000_1000
far:    ret
end""",
        )

    @perf_differs("perf reports a mismatch")
    def test_time_may_come_between_the_source_and_the_target_of_an_interrupt(self):
        self.follow("psb+ main; fup main; tsc; tip last; tip.pgd", ["hw int main last", FROM_LAST[1]])

    @perf_differs("perf takes the FUP for an interrupt's")
    def test_time_may_come_between_an_event_and_its_fup(self):
        self.follow(
            "psb+ first; ptw 5 ip; mtc 1; fup first; tip last; tip.pgd",
            ["jmp first calls", "call calls last", FROM_LAST[1]],
            setup="record ptw fup_on_ptw",
        )

    @perf_differs("perf walks on to the next indirect branch")
    def test_pgd_belongs_to_the_direct_branch_whose_target_it_names(self):
        self.follow("psb+ first; tip.pgd calls", ["tr end jmp first calls"])

    @perf_differs("perf takes the branch")
    def test_pgd_may_name_the_instruction_after_a_conditional_branch(self):
        self.follow("psb+ asks; tip.pgd last", ["tr end jcc asks last"], code=CODE + "filter second last")

    @perf_differs("perf looks for code at address 0")
    def test_a_psb_may_come_between_an_overflow_and_its_fup(self):
        self.follow("psb+ main; ovf; psb+ second; fup second; tnt n; tip.pgd", [OVERFLOW, *FROM_SECOND])


class Errata(Flow):
    def test_bdm70(self):
        self.follow("psb+ last; tip.pgd; psb+ first; tip.pge last; tip.pgd", [FROM_LAST[1], *FROM_LAST])

    @perf_differs("perf looks only six packets ahead, and walks code that was not traced")
    def test_bdm70_with_a_late_pge(self):
        self.follow(
            f"psb+ calls; tip.pgd first; psb+ last; {'mtc 1; ' * 7} tip.pge last; tip.pgd",
            ["tr end call calls first", *FROM_LAST],
        )

    @perf_differs("perf stays in the transaction")
    def test_bdm64(self):
        self.follow(
            "psb+ main; mode.tsx begin; fup main; tnt t; mode.tsx abort; fup skip; tip last; tip.pgd",
            ["jcc (x) main first", "jmp (x) first calls", "error 6", *FROM_LAST],
        )

    def test_skl014(self):
        self.follow("psb+ second; tip.pgd", ["tr end jmp second asks"], code=CODE + "filter second asks")

    def test_skd022(self):
        code = CODE.replace("syscall", "vmlaunch")
        self.follow("psb+ last; fup last; tip.pgd", ["tr end async last"], code=code)

    @perf_differs("perf sees no overflow, and makes up an interrupt")
    def test_skd007(self):
        self.follow(
            "psb+ first; raw 1702f3; fup calls; tip last; tip.pgd",
            [OVERFLOW, "tr strt jmp calls", "call calls last", FROM_LAST[1]],
            setup=SKYLAKE,
        )

    def test_other_cyc_packets_and_other_processors_hide_no_overflow(self):
        for setup, cycs in ((SKYLAKE, "1704f3"), ("record cyc cpuid=GenuineIntel,6,85,4", "1702f3")):
            self.follow(f"psb+ last; raw {cycs}; tip.pgd", FROM_LAST[1:], setup=setup)

    @perf_differs("perf looks for code at address 0")
    def test_skd010(self):
        for resumed in ("tnt t; tip second form=16", "psb+ second"):
            self.follow(f"psb+ main; ovf; {resumed}; tnt n; tip.pgd", [OVERFLOW, *FROM_SECOND])

    @perf_differs("perf looks for code at address 0")
    def test_apl11(self):
        for ended in ("tip.pgd", "tip.pgd first"):
            self.follow(f"psb+ main; ovf; {ended}; tip.pge last form=16; tip.pgd", [OVERFLOW, *FROM_LAST])

    @perf_differs("perf starts the trace at the FUP")
    def test_apl12(self):
        for between in ("mode.exec 64", "psb+"):
            self.follow(
                f"psb+ main; ovf; fup first; {between}; tip.pge last; tip.pgd", [OVERFLOW, *FROM_LAST]
            )

    @perf_differs("perf does not look at the reserved bits")
    def test_skz84(self):
        self.follow(
            "psb+ last; raw 0273010101010200; tip.pgd; psb+; tip.pge last; tip.pgd", ["error 3", *FROM_LAST]
        )
