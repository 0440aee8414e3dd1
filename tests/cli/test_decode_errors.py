"""What is printed when the trace and the code part ways, and where decoding resumes."""

from support import AS_PERF, FLOW, PerfAgrees, perf_differs

BAD_PACKET = """
            code app
            main:   jmp *%rax
            next:   jmp *%rax
            later:  syscall
            end
            exec app
            psb+ main; tip next; raw 02ff; tip main; tip next; tip.pgd
            psb+; mode.exec 64; tip.pge later; tip.pgd
            """


class Overflow(PerfAgrees):
    def test_fup_says_where_tracing_resumes(self):
        self.check(
            """
            code app
            main:   jz next
                    nop
            next:   jz main
            later:  jmp out
            out:    syscall
            end
            exec app
            psb+ main; tnt t; ovf; fup later; tip.pgd
            """,
            FLOW,
            """
             jcc                              401000 main+0x0 =>           401003 next+0x0
            instruction trace error type 1 time 1.000001000 cpu 0 pid 100 tid 100 ip 0x401003 code 7: Overflow packet
             tr strt jmp                           0 [unknown] =>           401005 later+0x0
             jmp                              401005 later+0x0 =>           401007 out+0x0
             tr end  syscall                  401007 out+0x0 =>                0 [unknown]
            """,
        )

    def test_overflow_may_end_while_tracing_is_off(self):
        self.check(
            """
            code app
            main:   jz next
                    nop
            next:   jz main
            later:  syscall
            end
            exec app
            psb+ main; tnt t; ovf; mode.exec 64; tip.pge later; tip.pgd
            """,
            FLOW,
            """
             jcc                              401000 main+0x0 =>           401003 next+0x0
            instruction trace error type 1 time 1.000001000 cpu 0 pid 100 tid 100 ip 0x401003 code 7: Overflow packet
             tr strt jmp                           0 [unknown] =>           401005 later+0x0
             tr end  syscall                  401005 later+0x0 =>                0 [unknown]
            """,
        )

    def test_an_overflow_on_a_cpu_that_is_not_chosen_is_not_shown(self):
        for itrace in ("be", "beg"):
            self.check(
                """
                record cpus=2
                code app
                main:   jz main
                end
                exec app; fork 200
                psb+ main; tnt t; ovf; fup main; tnt t; aux
                cpu 1; thread 200; itrace-start; psb+ main; tnt t; aux
                """,
                f"--itrace={itrace} -C 1 -F cpu",
                "[001]",
            )

    def test_a_time_that_falls_after_an_overflow_spoils_one_delta_only(self):
        self.check(
            """
            code app
            main:   jz main
                    jmp *%rax
            end
            exec app
            time 1000010000; psb+ main; tnt t; tsc 1000010010; tnt n; tip.pgd
            tip.pge main; tnt t; ovf; fup main; tnt t; tsc 1000010100; tnt t
            """,
            "--itrace=b -F time --ns --deltatime",
            """
                0.000000000:
                0.000000010:
                0.000000004:
                0.000000000:
            18446744073.709551612:
                0.000000000:
                0.000000090:
            """,
        )

    def test_overflow_inside_psb(self):
        self.check(
            """
            code app
            main:   jz next
                    nop
            next:   jz main
            later:  syscall
            end
            exec app
            psb+ main; tnt t; psb; tsc; ovf; fup later; tip.pgd
            """,
            FLOW,
            """
             jcc                              401000 main+0x0 =>           401003 next+0x0
            instruction trace error type 1 time 1.000001000 cpu 0 pid 100 tid 100 ip 0x401003 code 7: Overflow packet
             tr strt jmp                           0 [unknown] =>           401005 later+0x0
             tr end  syscall                  401005 later+0x0 =>                0 [unknown]
            """,
        )


class Mismatch(PerfAgrees):
    @perf_differs("perf skips one byte, and takes what follows for packets")
    def test_bad_packet_costs_the_stretch_up_to_the_next_psb(self):
        self.check(
            BAD_PACKET,
            FLOW,
            """
             jmp                              401000 main+0x0 =>           401002 next+0x0
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x401002 code 3: Bad packet
             tr strt jmp                           0 [unknown] =>           401004 later+0x0
             tr end  syscall                  401004 later+0x0 =>                0 [unknown]
            """,
        )

    def test_perf_reads_on_after_a_bad_packet(self):
        self.check(
            BAD_PACKET,
            FLOW + AS_PERF,
            """
             jmp                              401000 main+0x0 =>           401002 next+0x0
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x401002 code 3: Bad packet
             jmp                              401002 next+0x0 =>           401002 next+0x0
            instruction trace error type 1 time 1.000001006 cpu 0 pid 100 tid 100 ip 0x401002 code 6: Trace doesn't match instruction
             tr strt jmp                           0 [unknown] =>           401002 next+0x0
             tr strt jmp                           0 [unknown] =>           401004 later+0x0
             tr end  syscall                  401004 later+0x0 =>                0 [unknown]
            """,
        )

    def test_perf_waits_on_for_a_deferred_tip_after_a_bad_packet(self):
        self.check(
            """
            code app
            main:   nop
                    jmp *%rax
            next:   jz out
                    nop
            out:    syscall
            end
            exec app
            psb+ main; tnt t; raw c9c9; tip next; tip.pgd
            """,
            FLOW + AS_PERF,
            """
            instruction trace error type 1 time 1.000001004 cpu 0 pid 100 tid 100 ip 0x401001 code 3: Bad packet
            instruction trace error type 1 time 1.000001006 cpu 0 pid 100 tid 100 ip 0x401001 code 3: Bad packet
             jmp                              401001 main+0x1 =>           401003 next+0x0
             jcc                              401003 next+0x0 =>           401006 out+0x0
             tr end  syscall                  401006 out+0x0 =>                0 [unknown]
            """,
        )

    def test_missing_code_costs_the_stretch_up_to_the_next_ip(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            later:  syscall
            end
            exec app
            mmap /gone.so at=0x7000_0000
            psb+ main; tip 0x7000_0010; tnt ttn; tip later form=sext48; tip.pgd
            """,
            FLOW,
            """
             jmp                              401000 main+0x0 =>         70000010 [unknown]
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x70000010 code 5: Failed to get instruction
             tr strt jmp                           0 [unknown] =>           401002 later+0x0
             tr end  syscall                  401002 later+0x0 =>                0 [unknown]
            """,
        )

    def test_perf_wants_a_whole_ip_after_an_unmapped_address(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            later:  jmp *%rax
            out:    syscall
            end
            exec app
            psb+ main; tip 0x7000_0010; tnt t; tip later form=32; tip out form=sext48; tip.pgd
            """,
            FLOW + AS_PERF,
            """
             jmp                              401000 main+0x0 =>         70000010 [unknown]
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x70000010 code 5: Failed to get instruction
             tr strt jmp                           0 [unknown] =>           401004 out+0x0
             tr end  syscall                  401004 out+0x0 =>                0 [unknown]
            """,
        )

    def test_tip_where_a_conditional_branch_wants_a_tnt(self):
        self.check(
            """
            code app
            main:   jz main
            later:  jmp *%rax
            out:    syscall
            end
            exec app
            psb+ main; tip later; tip out; tip.pgd
            """,
            FLOW,
            """
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x401000 code 6: Trace doesn't match instruction
             tr strt jmp                           0 [unknown] =>           401004 out+0x0
             tr end  syscall                  401004 out+0x0 =>                0 [unknown]
            """,
        )

    def test_compressed_return_without_a_call(self):
        self.check(
            """
            code app
            main:   ret
            later:  jmp *%rax
            out:    syscall
            end
            exec app
            psb+ main; tnt t; tip later; tip out; tip.pgd
            """,
            FLOW,
            """
            instruction trace error type 1 time 1.000001002 cpu 0 pid 100 tid 100 ip 0x401000 code 6: Trace doesn't match instruction
             tr strt jmp                           0 [unknown] =>           401001 later+0x0
             jmp                              401001 later+0x0 =>           401003 out+0x0
             tr end  syscall                  401003 out+0x0 =>                0 [unknown]
            """,
        )

    def test_compressed_return_that_is_not_taken(self):
        self.check(
            """
            code app
            main:   call leaf
            later:  jmp *%rax
            leaf:   ret
            out:    syscall
            end
            exec app
            psb+ main; tnt n; tip later; tip out; tip.pgd
            """,
            FLOW,
            """
             call                             401000 main+0x0 =>           401007 leaf+0x0
            instruction trace error type 1 time 1.000001004 cpu 0 pid 100 tid 100 ip 0x401007 code 6: Trace doesn't match instruction
             tr strt jmp                           0 [unknown] =>           401005 later+0x0
             jmp                              401005 later+0x0 =>           401008 out+0x0
             tr end  syscall                  401008 out+0x0 =>                0 [unknown]
            """,
        )

    def test_fup_beyond_a_branch_that_needs_a_packet(self):
        self.check(
            """
            code app
            main:   nop
                    jz main
            .never: nop
            out:    syscall
            end
            exec app
            psb+ main; fup .never; tip out; tip.pgd
            """,
            FLOW,
            """
            instruction trace error type 1 time 1.000001004 cpu 0 pid 100 tid 100 ip 0x401001 code 6: Trace doesn't match instruction
             tr strt jmp                           0 [unknown] =>           401004 out+0x0
             tr end  syscall                  401004 out+0x0 =>                0 [unknown]
            """,
        )

    def test_endless_loop_that_never_reaches_the_fup(self):
        self.check(
            """
            code app
            main:   nop
                    jmp main
            .never: nop
            out:    syscall
            end
            exec app
            psb+ main; fup .never; tip.pgd; tip.pge out; tip.pgd
            """,
            "--itrace=e",
            """
            instruction trace error type 1 time 1.000001012 cpu 0 pid 100 tid 100 ip 0x401000 code 10: Never-ending loop (refer perf config intel-pt.max-loops)
            """,
        )

    def test_bytes_that_are_no_instruction(self):
        self.check(
            """
            code app
            main:   nop
                    .fill 16, 1, 0x66
                    nop
            out:    syscall
            end
            exec app
            psb+ main; tip.pgd; tip.pge out form=sext48; tip.pgd
            """,
            FLOW,
            """
            instruction trace error type 1 time 1.000001000 cpu 0 pid 100 tid 100 ip 0x401001 code 5: Failed to get instruction
             tr strt jmp                           0 [unknown] =>           401012 out+0x0
             tr end  syscall                  401012 out+0x0 =>                0 [unknown]
            """,
        )

    def test_trace_before_the_first_psb_is_skipped(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            out:    syscall
            end
            exec app
            tip main; tnt tt; raw 0282; tip main
            psb+ out; tip.pgd
            """,
            FLOW,
            """
            tr end  syscall                  401002 out+0x0 =>                0 [unknown]
            """,
        )

    @perf_differs("perf reads across the gap")
    def test_outcomes_after_lost_data_wait_for_a_psb(self):
        self.check(
            """
            code app
            main:   jz main
            other:  jz other
            end
            exec app
            psb+ main; tnt t; wait 100; aux lose=64
            wait 100; tnt t; psb+ other; tnt t
            """,
            "--itrace=b -F ip,sym -S main",
            "401000 main",
        )

    def test_lost_data_is_reported(self):
        self.check(
            """
            code app
            main:   syscall
            later:  syscall
            end
            exec app
            psb+ main; tip.pgd; wait 100; aux lose=64
            wait 100; psb+; mode.exec 64; tip.pge later; tip.pgd
            """,
            FLOW,
            """
             tr end  syscall                  401000 main+0x0 =>                0 [unknown]
            instruction trace error type 1 time 1.000001100 cpu 0 pid 100 tid 100 ip 0 code 8: Lost trace data
             tr strt jmp                           0 [unknown] =>           401002 later+0x0
             tr end  syscall                  401002 later+0x0 =>                0 [unknown]
            """,
        )
