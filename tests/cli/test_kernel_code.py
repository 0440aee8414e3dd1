"""Where the kernel's code comes from, and how it changes."""

from support import PerfAgrees

WHERE = "--itrace=be -F ip,sym,symoff,addr"

SCHEDULER = """
            schedule: call __perf_event_task_sched_out
                    call __switch_to
                    jmp *%rax
            __switch_to: ret
            __perf_event_task_sched_out: ret
"""

KERNEL_AND_MODULE = """
            code vmlinux slide=0x1e00_0000
                    nop
            entry:  call *%rax
                    sysretq
            end
            code lib/modules/driver.ko
            probe:  call helper
                    ret
            helper: ret
            end
            code app
            main:   syscall
            .back:  jmp *%rax
            end
            exec app
            psb+ main; tip entry; tip probe; tnt tt; tip .back; tip.pgd
            """


class Images(PerfAgrees):
    def test_vmlinux(self):
        self.check(
            """
            code vmlinux
                    nop
            entry:  call helper
                    sysretq
            helper: ret
            end
            code app
            main:   syscall
            .back:  jmp *%rax
            end
            exec app
            psb+ main; tip entry; tnt t; tip .back; tip.pgd
            """,
            WHERE + ",event,dso",
            """
            branches:            401000 main+0x0 (/app) => ffffffff81000001 entry+0x0 ([kernel.kallsyms])
            branches:  ffffffff81000001 entry+0x0 ([kernel.kallsyms]) => ffffffff81000009 helper+0x0 ([kernel.kallsyms])
            branches:  ffffffff81000009 helper+0x0 ([kernel.kallsyms]) => ffffffff81000006 entry+0x5 ([kernel.kallsyms])
            branches:  ffffffff81000006 entry+0x5 ([kernel.kallsyms]) =>           401002 main+0x2 (/app)
            branches:            401002 main+0x2 (/app) =>                0 [unknown] ([unknown])
            """,
        )

    def test_relocated_vmlinux_and_a_module(self):
        self.check(
            KERNEL_AND_MODULE,
            WHERE,
            """
                      401000 main+0x0 => ffffffff9f000001 entry+0x0
            ffffffff9f000001 entry+0x0 => ffffffffc0000000 probe+0x0
            ffffffffc0000000 probe+0x0 => ffffffffc0000006 helper+0x0
            ffffffffc0000006 helper+0x0 => ffffffffc0000005 probe+0x5
            ffffffffc0000005 probe+0x5 => ffffffff9f000003 entry+0x2
            ffffffff9f000003 entry+0x2 =>           401002 main+0x2
                      401002 main+0x2 =>                0 [unknown]
            """,
        )

    def test_kallsyms_and_a_copied_kcore(self):
        self.check(
            "record kcore" + KERNEL_AND_MODULE,
            WHERE,
            """
                      401000 main+0x0 => ffffffff9f000001 entry+0x0
            ffffffff9f000001 entry+0x0 => ffffffffc0000000 probe+0x0
            ffffffffc0000000 probe+0x0 => ffffffffc0000006 helper+0x0
            ffffffffc0000006 helper+0x0 => ffffffffc0000005 probe+0x5
            ffffffffc0000005 probe+0x5 => ffffffff9f000003 entry+0x2
            ffffffff9f000003 entry+0x2 =>           401002 main+0x2
                      401002 main+0x2 =>                0 [unknown]
            """,
        )

    def test_kernel_without_its_code(self):
        self.check(
            """
            record kernel
            code app
            main:   syscall
            .back:  jmp *%rax
            end
            exec app
            psb+ main; tip 0xffff_ffff_8100_0000; tnt tnt; tip .back; tip.pgd
            """,
            WHERE,
            """
                      401000 main+0x0 => ffffffff81000000 [unknown]
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0xffffffff81000000 code 5: Failed to get instruction
                           0 [unknown] =>           401002 main+0x2
                      401002 main+0x2 =>                0 [unknown]
            """,
        )


class Changes(PerfAgrees):
    def test_text_poke_holds_from_its_time_on(self):
        self.check(
            """
            record kcore
            code vmlinux
                    nop
            entry:  .byte 0x0f, 0x1f, 0x44, 0, 0  # nop
                    jmp *%rax
            traced: jmp *%rax
            end
            exec app
            psb+ entry; tip.pgd
            wait 1000; text-poke entry old=0f1f440000 new=e902000000
            wait 1000; tsc; tip.pge entry; tip.pgd
            wait 1000; text-poke entry old=e902000000 new=0f1f440000
            wait 1000; tsc; tip.pge entry; tip.pgd
            """,
            WHERE,
            """
            ffffffff81000006 entry+0x5 =>                0 [unknown]
                           0 [unknown] => ffffffff81000001 entry+0x0
            ffffffff81000001 entry+0x0 => ffffffff81000008 traced+0x0
            ffffffff81000008 traced+0x0 =>                0 [unknown]
                           0 [unknown] => ffffffff81000001 entry+0x0
            ffffffff81000006 entry+0x5 =>                0 [unknown]
            """,
        )

    def test_instruction_that_lies_across_a_poke(self):
        self.check(
            """
            record kcore
            code vmlinux
                    nop
            entry:  {disp32} jmp first
            first:  jmp *%rax
            second: jmp *%rax
            end
            exec app
            psb+ entry; tip.pgd
            wait 1000; text-poke entry+1 old=00 new=02
            wait 1000; tsc; tip.pge entry; tip.pgd
            """,
            WHERE,
            """
            ffffffff81000001 entry+0x0 => ffffffff81000006 first+0x0
            ffffffff81000006 first+0x0 =>                0 [unknown]
                           0 [unknown] => ffffffff81000001 entry+0x0
            ffffffff81000001 entry+0x0 => ffffffff81000008 second+0x0
            ffffffff81000008 second+0x0 =>                0 [unknown]
            """,
        )

    def test_trampoline_from_a_ksymbol_and_a_poke(self):
        self.check(
            """
            record kcore
            code vmlinux
                    nop
            entry:  call *%rax
            .out:   jmp *%rax
            end
            exec app
            psb+ .out; tip.pgd; wait 1000
            ksymbol ftrace_trampoline 0xffff_ffff_c010_0000 16; text-poke 0xffff_ffff_c010_0000 new=9090c3
            wait 1000; tsc; tip.pge entry; tip 0xffff_ffff_c010_0000; tnt t; tip.pgd
            """,
            WHERE,
            """
            ffffffff81000003 entry+0x2 =>                0 [unknown]
                           0 [unknown] => ffffffff81000001 entry+0x0
            ffffffff81000001 entry+0x0 => ffffffffc0100000 ftrace_trampoline+0x0
            ffffffffc0100002 ftrace_trampoline+0x2 => ffffffff81000003 entry+0x2
            ffffffff81000003 entry+0x2 =>                0 [unknown]
            """,
        )


class Scheduler(PerfAgrees):
    def test_thread_changes_where_the_kernel_switches_stacks(self):
        self.check(
            """
            record kcore switches=cpu-wide
            code vmlinux
                    nop
            schedule: call __switch_to
                    sysretq
            __switch_to: ret
            end
            code app
            main:   syscall
            .back:  jmp *%rax
            end
            exec first; fork 200; thread 200; comm second; thread 100
            psb+ main; tip schedule
            wait 100; switch 200; wait 100; tsc
            tnt t; tip .back; tip.pgd
            """,
            "--itrace=be -F comm,tid,ip,sym,symoff,addr",
            """
             first     100            401000 main+0x0 => ffffffff81000001 schedule+0x0
             first     100  ffffffff81000001 schedule+0x0 => ffffffff81000009 __switch_to+0x0
            second     200  ffffffff81000009 __switch_to+0x0 => ffffffff81000006 schedule+0x5
            second     200  ffffffff81000006 schedule+0x5 =>           401002 main+0x2
            second     200            401002 main+0x2 =>                0 [unknown]
            """,
        )

    def test_a_switch_past_the_end_of_a_range_ends_it_though_the_time_falls_back(self):
        self.check(
            f"""
            record kcore switches=cpu-wide
            code vmlinux
                    nop
            entry:  jz schedule
            {SCHEDULER}
            end
            code app
            main:   jmp *%rax
            end
            exec app; fork 200
            time 1000010000; psb+ entry; tnt tt; tnt t; tip main; tip main
            time 1000090000; switch 200
            """,
            "--itrace=b -F ip,sym --time=1,1.00005",
            """
            ffffffff81000001 entry
            ffffffff81000003 schedule
            ffffffff81000010 __perf_event_task_sched_out
            ffffffff81000008 schedule
            """,
        )

    def test_switches_are_seen_in_code_that_has_run_before(self):
        for way_in, packets in (("call __switch_to", "tnt t"), ("call *%rbx", "tip __switch_to; tnt t")):
            turns = "".join(
                f"tip entry; tip schedule; {packets}; tip entry; wait 100; switch {task}; wait 100; tsc\n"
                for task in (200, 100) * 3
            )
            self.check(
                f"""
                record kcore switches=cpu-wide
                code vmlinux
                        nop
                entry:  jmp *%rax
                schedule: {way_in}
                        jmp *%rax
                __switch_to: ret
                end
                exec first; fork 200; thread 200; comm second; thread 100
                psb+ entry; tip schedule; {packets}; tip entry
                {turns} tip.pgd
                """,
                "--itrace=r -F comm -S __switch_to",
                " first\n" + "second\n first\n" * 3,
            )

    def test_a_switch_takes_its_own_record_when_the_next_packet_is_past_it(self):
        self.check(
            f"""
            record kcore switches=cpu-wide
            code vmlinux
                    nop
            entry:  jz schedule
            {SCHEDULER}
            end
            exec first; fork 200; thread 200; comm second; thread 100
            psb+ entry; tnt tt
            wait 100; switch 200; thread 200; wait 100; tsc; tnt t; tip entry; tnt tt
            wait 1000; switch 100; thread 100; tnt t; tip.pgd
            """,
            "--itrace=r -F comm,time --ns -S __switch_to",
            """
            second     1.000001200:
             first     1.000002200:
            """,
        )

    def test_a_cpu_that_waits_for_its_switch_record_takes_no_turn(self):
        self.check(
            f"""
            record cpus=3 kcore switches=cpu-wide
            code vmlinux
                    nop
            entry:  jz entry
            {SCHEDULER}
            end
            exec app; fork 200; fork 300; fork 400
            cpu 1; thread 300; itrace-start; cpu 2; thread 400; itrace-start; cpu 0; thread 100
            time 1000010000; psb+ entry; tnt tnt; tnt t; tip.pgd; aux
            time 1000010100; switch 200
            cpu 1; thread 300; time 1000010000; psb+ entry; tsc 1000010100; tnt t; aux
            cpu 2; thread 400; time 1000010000; psb+ entry; tsc 1000010100; tnt t; aux
            """,
            "--itrace=b -F cpu,time --ns",
            "[000]     1.000010000:\n" * 4 + "".join(f"[00{cpu}]     1.000010100:\n" for cpu in "2001"),
        )

    def test_first_instruction_of_the_switch_is_the_next_threads(self):
        self.check(
            """
            record kcore switches=cpu-wide
            code vmlinux
                    nop
            entry:  jz schedule
            schedule: call __switch_to
                    jmp *%rax
            __switch_to: nop
                    ret
            end
            exec first; fork 200; thread 200; comm second; thread 100
            psb+ entry; tnt tt; tip entry; tnt t
            wait 100; switch 200; wait 100; tsc
            tnt t; tip.pgd
            """,
            "--itrace=i0ns -F comm,ip,sym,symoff",
            """
             first  ffffffff81000001 entry+0x0
             first  ffffffff81000003 schedule+0x0
             first  ffffffff8100000a __switch_to+0x0
             first  ffffffff8100000b __switch_to+0x1
             first  ffffffff81000008 schedule+0x5
             first  ffffffff81000001 entry+0x0
             first  ffffffff81000003 schedule+0x0
            second  ffffffff8100000a __switch_to+0x0
            second  ffffffff8100000b __switch_to+0x1
            second  ffffffff81000008 schedule+0x5
            """,
        )
