"""Times from TSC, TMA, MTC, CYC and CBR."""

from support import PerfAgrees, perf_differs, scenario, script

TIMES = "--itrace=be --ns -F time,flags,ip"


class Timing(PerfAgrees):
    def test_tsc_dates_what_follows_it(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            next:   syscall
            end
            exec app
            psb+ main; tip next; tip.pgd
            tsc 2_000_000_000; tip.pge main; tsc 2_000_000_500; tip next; tip.pgd
            """,
            TIMES,
            """
            1.000001000:   jmp                              401000
            1.000001000:   tr end  syscall                  401002
            2.000000000:   tr strt jmp                           0
            2.000000500:   jmp                              401000
            2.000000500:   tr end  syscall                  401002
            """,
        )

    def test_ticks_become_nanoseconds_by_the_recorded_conversion(self):
        self.check(
            """
            record time-shift=31 time-mult=894784853 time-zero=-9_000_000_000 nominal-ratio=24
            code app
            main:   syscall
            end
            time 50_000_000_000_000
            exec app
            psb+ main; tip.pgd; tsc 50_000_000_123_457; tip.pge main; tip.pgd
            """,
            TIMES,
            """
            20824.333325988:   tr end  syscall                  401000
            20824.333377012:   tr strt jmp                           0
            20824.333377012:   tr end  syscall                  401000
            """,
        )

    def test_tsc_packet_holds_only_56_bits(self):
        self.check(
            """
            code app
            main:   syscall
            end
            time 0x100_0000_0000_0000-2000
            exec app
            psb+ main; tip.pgd; wait 5000; tsc; tip.pge main; tip.pgd; wait 1000
            """,
            TIMES,
            """
            72057594.037926936:   tr end  syscall                  401000
            72057594.037931936:   tr strt jmp                           0
            72057594.037931936:   tr end  syscall                  401000
            """,
        )

    def test_mtc_counts_from_the_tma(self):
        self.check(
            """
            # An MTC every 8 crystal ticks, of 100 TSC ticks each. At the TSC the crystal is 1 tick and 30 past one.
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; tma 0x101 30; mode.exec 64; fup main; psbend
            tip main; mtc 0x21; tip main; mtc 0x22; tip main; tip.pgd
            """,
            TIMES,
            """
            1.000001000:   jmp                              401000
            1.000001670:   jmp                              401000
            1.000002470:   jmp                              401000
            1.000002470:   tr end  jmp                      401000
            """,
        )

    def test_mtc_wraps_and_may_skip(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; tma 0x7f0 0; mode.exec 64; fup main; psbend
            mtc 0xff; tip main; mtc 0; tip main; mtc 5; tip main; tip.pgd
            """,
            TIMES,
            """
            1.000001800:   jmp                              401000
            1.000002600:   jmp                              401000
            1.000006600:   jmp                              401000
            1.000006600:   tr end  jmp                      401000
            """,
        )

    def test_mtc_period_beyond_the_bits_of_the_tma(self):
        self.check(
            """
            record mtc_period=9
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; tma 0xfe10 0; mode.exec 64; fup main; psbend
            mtc 0x80; tip main; mtc 0x81; tip main; tip.pgd
            """,
            TIMES,
            """
            1.000050600:   jmp                              401000
            1.000101800:   jmp                              401000
            1.000101800:   tr end  jmp                      401000
            """,
        )

    def test_mtc_without_a_tma_is_ignored(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            end
            exec app
            psb+ main; mtc 1; tip main; mtc 2; tip main; tip.pgd
            """,
            TIMES,
            """
            1.000001000:   jmp                              401000
            1.000001000:   jmp                              401000
            1.000001000:   tr end  jmp                      401000
            """,
        )

    def test_cycles_are_scaled_by_the_core_bus_ratio(self):
        self.check(
            """
            record cyc mtc=0
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; cbr 10; mode.exec 64; fup main; psbend
            cyc 30; tip main; cyc 5000; tip main
            cbr 20; cyc 100; tip main; cyc 100; tip.pgd
            """,
            TIMES,
            """
            1.000001030:   jmp                              401000
            1.000006030:   jmp                              401000
            1.000006080:   jmp                              401000
            1.000006130:   tr end  jmp                      401000
            """,
        )

    def test_cycles_are_calibrated_between_mtcs(self):
        self.check(
            """
            # The core runs 720 cycles to an MTC of 800 ticks, though its CBR says 800.
            record cyc
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; tma 0 0; cbr 10; mode.exec 64; fup main; psbend
            cyc 720; mtc 1; cyc 180; tip main; cyc 540; mtc 2; cyc 360; tip main; cyc 360; mtc 3
            cyc 540; tip main; cyc 180; mtc 4; cyc 90; tip.pgd
            """,
            TIMES,
            """
            1.000002000:   jmp                              401000
            1.000003000:   jmp                              401000
            1.000004000:   jmp                              401000
            1.000004290:   tr end  jmp                      401000
            """,
        )

    def test_cycles_date_only_the_first_bit_of_a_tnt(self):
        self.check(
            """
            record cyc mtc=0
            code app
            main:   jz main
                    syscall
            end
            exec app
            psb; tsc; cbr 10; mode.exec 64; fup main; psbend
            cyc 100; tnt ttt; cyc 100; tnt tn; cyc 100; tip.pgd
            """,
            TIMES,
            """
            1.000001100:   jcc                              401000
            1.000001100:   jcc                              401000
            1.000001100:   jcc                              401000
            1.000001200:   jcc                              401000
            1.000001300:   tr end  syscall                  401002
            """,
        )

    def test_time_does_not_run_backwards_over_a_slipped_tsc(self):
        self.check(
            """
            code app
            main:   jmp *%rax
            end
            exec app
            psb; tsc; tma 0 0; mode.exec 64; fup main; psbend
            mtc 1; tip main; tsc 1_000_001_700; tma 7 0; tip main; mtc 2; tip main; tip.pgd
            """,
            TIMES,
            """
            1.000001800:   jmp                              401000
            1.000001800:   jmp                              401000
            1.000002600:   jmp                              401000
            1.000002600:   tr end  jmp                      401000
            """,
        )

    @perf_differs("it goes back to the PSB's time")
    def test_nor_over_one_in_a_psb_after_a_branch_that_is_not_taken(self):
        self.check(
            """
            code app
            main:   jz main
            next:   jmp last
            last:   syscall
            end
            exec app
            psb; tsc; tma 0 0; mode.exec 64; fup main; psbend
            mtc 1; tnt n
            psb; tsc 1_000_001_700; mode.exec 64; fup next; psbend; tip.pgd
            """,
            TIMES,
            """
            1.000001800:   jmp                              401002
            1.000001800:   tr end  syscall                  401004
            """,
        )

    def test_trace_without_timestamps(self):
        self.check(
            """
            record per-thread tsc=0 mtc=0
            code app
            main:   jz main
                    syscall
            end
            exec app
            psb+ main; tnt tn; tip.pgd
            """,
            "--itrace=be -F comm,tid,flags,ip",
            """
            app     100   jcc                              401000
            app     100   tr end  syscall                  401002
            """,
        )

    def test_instructions_per_cycle(self):
        self.check(
            """
            record cyc mtc=0
            code app
            main:   nop
                    nop
                    nop
                    jmp *%rax
            end
            exec app
            psb; tsc; cbr 10; mode.exec 64; fup main; psbend
            cyc 2; tip main; cyc 8; tip main; cyc 3; tip main; tip.pgd
            """,
            "--itrace=b -F ip,ipc",
            """
            401003 	 IPC: 2.00 (4/2)
            401003 	 IPC: 0.50 (4/8)
            401003 	 IPC: 1.33 (4/3)
            401003
            """,
        )

    def test_cycles_before_an_error_do_not_set_back_a_period_after_it(self):
        self.check(
            """
            record cyc
            code app
            main:   jnz main
                    jmp *%rax
            end
            exec app
            psb; tsc 0x3c000000; tma 0 0; cyc 1; cbr 10; mode.exec 64; fup main; psbend
            tnt t; cyc 5; tnt t; cyc 5; tnt t; cyc 5; tnt t; tip main
            psb; tsc 0x3c001000; tma 0 0; mode.exec 64; fup main; psbend
            fup main; tip main; tnt tt
            """,
            "--itrace=i4096t --ns -F time,period,ip",
            """
            1.006637056:          6            401000
            """,
        )

    def test_above_a_threshold_an_interrupt_has_the_cycles_before_its_fup(self):
        self.check(
            """
            record cyc cyc_thresh=3
            code app
            main:   nop
                    nop
            last:   jz main
            end
            exec app
            psb; tsc; tma 0 0; cbr 10; mode.exec 64; fup main; psbend
            cyc 10; tnt t; cyc 20; fup last; tip.pgd
            """,
            "--itrace=b -F ip,ipc",
            """
            401002 \t IPC: 0.30 (3/10)
            401002 \t IPC: 0.10 (2/20)
            """,
        )

    def test_a_period_after_a_pause_counts_on_through_a_long_block(self):
        self.check(
            """
            code app
            main:   syscall
            next:   .fill 100, 4, 0x00401f0f
                    syscall
            end
            exec app
            time 0x3c000000; psb+ main; tip.pgd
            tsc 0x3c001000+50; tip.pge next; tip.pgd
            """,
            "--itrace=i128t -F period,ip",
            """
            78            401132
            """,
        )


class Ranges(PerfAgrees):
    """With --time. CPUs that tick together come in an order that follows from all of perf's earlier turns."""

    def check_cpus(self, traces, ranges, expected):
        text = "record cpus=4\ncode app\nmain: jz main\nend\nexec app; fork 101; fork 102; fork 103\n"
        for cpu, trace in enumerate(traces):
            text += f"cpu {cpu}; thread {100 + cpu}; time 1_000_001_000; itrace-start\n{trace}\naux\n"
        recording = scenario(text)
        printed = script(recording, "--symfs", recording.parent, "--itrace=b", "-Fcpu", f"--time={ranges}")
        self.assertEqual(expected, "".join(word[3] for word in printed.split()))

    @staticmethod
    def psb(time):
        return f"time {1_000_000_000 + time}; psb+ main; "

    @staticmethod
    def branches(*times):
        return "".join(f"tsc {1_000_000_000 + time}; tnt t; " for time in times)

    def test_what_precedes_the_seek_has_no_say(self):
        ticks = self.psb(3000) + self.branches(4100, 4200, 4300)
        self.check_cpus([self.psb(2003 - cpu) + ticks for cpu in range(4)], "1.000004,", "103221302301")

    def test_nor_has_a_cpu_that_is_past_the_end(self):
        start = self.psb(2000) + self.psb(3000)
        traces = [start + self.branches(4100, 4900)] + 3 * [start + self.branches(4100, 4200, 4300)]
        self.check_cpus(traces, ",1.0000045", "2130231312")

    @perf_differs("after a second seek in one buffer it has no time")
    def test_a_second_range_is_whole(self):
        trace = self.psb(2000) + self.branches(2100, 2200) + self.psb(3000) + self.branches(3100, 3200)
        self.check_cpus([trace], "1.00000205,1.00000215 1.00000305,1.00000325", "000")
