"""The packets that steer the flow: TNT, TIP, FUP, and those that start and stop tracing."""

from support import FLOW, PerfAgrees, perf_differs


class Tnt(PerfAgrees):
    def test_short_tnt_takes_its_oldest_bit_first(self):
        self.check(
            """
            code app
            main:   jz .second
                    nop
            .second: jz .third
                    nop
            .third: jz .out
                    nop
            .out:   syscall
            end
            exec app
            psb+ main; tnt ttn; tip.pgd
            """,
            FLOW,
            """
            jcc                              401000 main+0x0 =>           401003 main+0x3
            jcc                              401003 main+0x3 =>           401006 main+0x6
            tr end  syscall                  401009 main+0x9 =>                0 [unknown]
            """,
        )

    def test_long_tnt_holds_47_bits(self):
        self.check(
            """
            code app
            main:
            .rept 46
                    jz main
            .endr
                    jz out
                    nop
            out:    syscall
            end
            exec app
            psb+ main; tnt nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnt; tip.pgd
            """,
            FLOW,
            """
            jcc                              40105c main+0x5c =>           40105f out+0x0
            tr end  syscall                  40105f out+0x0 =>                0 [unknown]
            """,
        )

    def test_pad_and_maintenance_packets_change_nothing(self):
        self.check(
            """
            code app
            main:   jz out
                    nop
            out:    jmp *%rax
            end
            exec app
            psb+ main; pad; mnt 0x1234; tnt t long; pad; pad; tip out; pad; tip.pgd
            """,
            FLOW,
            """
            jcc                              401000 main+0x0 =>           401003 out+0x0
            jmp                              401003 out+0x0 =>           401003 out+0x0
            tr end  jmp                      401003 out+0x0 =>                0 [unknown]
            """,
        )

    def test_deferred_tips_follow_the_tnt_that_outran_them(self):
        self.check(
            """
            code app
            main:   jz main
                    jmp *%rax
            first:  call *%rbx
            second: jz main
                    jnz out
                    nop
            out:    syscall
            end
            exec app
            psb+ main; tnt nnt; tip first; tip second; tip.pgd
            """,
            FLOW,
            """
            jmp                              401002 main+0x2 =>           401004 first+0x0
            call                             401004 first+0x0 =>           401006 second+0x0
            jcc                              401008 second+0x2 =>           40100b out+0x0
            tr end  syscall                  40100b out+0x0 =>                0 [unknown]
            """,
        )


class Tip(PerfAgrees):
    def test_each_form_of_ip_compression(self):
        self.check(
            """
            code low
            main:   jmp *%rax
            near:   jmp *%rax
            end
            code middle at=0x7654_1000
            far:    jmp *%rax
            end
            code high at=0x7fff_0000_1000
            farther: jmp *%rax
            end
            exec app
            psb+ main
            tip near form=16; tip far form=32; tip farther form=48; tip main form=sext48; tip farther form=64
            tip.pgd
            """,
            FLOW,
            """
            jmp                              401000 main+0x0 =>           401002 near+0x0
            jmp                              401002 near+0x0 =>         76541000 far+0x0
            jmp                            76541000 far+0x0 =>     7fff00001000 farther+0x0
            jmp                        7fff00001000 farther+0x0 =>           401000 main+0x0
            jmp                              401000 main+0x0 =>     7fff00001000 farther+0x0
            tr end  jmp                7fff00001000 farther+0x0 =>                0 [unknown]
            """,
        )

    def test_psb_resets_the_last_ip_to_zero(self):
        self.check(
            """
            code low
            main:   jmp *%rax
            end
            code high at=0x7fff_0000_1000
            far:    jmp *%rax
            end
            exec app
            psb+ far; tip.pgd
            psb+; tip.pge main form=32; tip.pgd
            """,
            FLOW,
            """
            tr end  jmp                7fff00001000 far+0x0 =>                0 [unknown]
            tr strt jmp                           0 [unknown] =>           401000 main+0x0
            tr end  jmp                      401000 main+0x0 =>                0 [unknown]
            """,
        )


class Returns(PerfAgrees):
    def test_compressed_returns_go_back_to_their_calls(self):
        self.check(
            """
            code app
            main:   call outer
                    syscall
            outer:  call *%rax
                    ret
            inner:  ret
            end
            exec app
            psb+ main; tip inner; tnt tt; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401007 outer+0x0
            call                             401007 outer+0x0 =>           40100a inner+0x0
            return                           40100a inner+0x0 =>           401009 outer+0x2
            return                           401009 outer+0x2 =>           401005 main+0x5
            tr end  syscall                  401005 main+0x5 =>                0 [unknown]
            """,
        )

    def test_without_compression_each_return_has_a_tip(self):
        self.check(
            """
            record noretcomp
            code app
            main:   call leaf
            .back:  jz main
                    syscall
            leaf:   ret
            end
            exec app
            psb+ main; tip .back; tnt n; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401009 leaf+0x0
            return                           401009 leaf+0x0 =>           401005 main+0x5
            tr end  syscall                  401007 main+0x7 =>                0 [unknown]
            """,
        )

    def test_call_to_the_next_instruction_is_not_on_the_return_stack(self):
        self.check(
            """
            code app
            main:   call outer
                    syscall
            outer:  call .next
            .next:  pop %rax
                    ret
            end
            exec app
            psb+ main; tnt t; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401007 outer+0x0
            call                             401007 outer+0x0 =>           40100c outer+0x5
            return                           40100d outer+0x6 =>           401005 main+0x5
            tr end  syscall                  401005 main+0x5 =>                0 [unknown]
            """,
        )

    def test_uncompressed_return_may_go_anywhere(self):
        self.check(
            """
            code app
            main:   call thunk
            .trap:  pause
                    jmp .trap
            thunk:  mov %rax, (%rsp)
                    ret
            target: syscall
            end
            exec app
            psb+ main; tip target; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401009 thunk+0x0
            return                           40100d thunk+0x4 =>           40100e target+0x0
            tr end  syscall                  40100e target+0x0 =>                0 [unknown]
            """,
        )

    def test_return_to_a_call_before_the_psb_has_a_tip(self):
        self.check(
            """
            code app
            main:   call leaf
            .back:  syscall
            leaf:   jz leaf
            .here:  ret
            end
            exec app
            psb+ main; tnt n; psb+ .here; tip .back; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401007 leaf+0x0
            return                           401009 leaf+0x2 =>           401005 main+0x5
            tr end  syscall                  401005 main+0x5 =>                0 [unknown]
            """,
        )

    def test_return_stack_outlives_a_system_call(self):
        self.check(
            """
            code app
            main:   call leaf
                    syscall
            leaf:   syscall
            .back:  ret
            end
            exec app
            psb+ main; tip.pgd; tip.pge .back; tnt t; tip.pgd
            """,
            FLOW,
            """
            call                             401000 main+0x0 =>           401007 leaf+0x0
            tr end  syscall                  401007 leaf+0x0 =>                0 [unknown]
            tr strt jmp                           0 [unknown] =>           401009 leaf+0x2
            return                           401009 leaf+0x2 =>           401005 main+0x5
            tr end  syscall                  401005 main+0x5 =>                0 [unknown]
            """,
        )


class Asynchronous(PerfAgrees):
    def test_fup_and_tip_are_an_interrupt(self):
        self.check(
            """
            code app
            main:   nop
            .hit:   nop
                    syscall
            handler: iretq
            end
            exec app
            psb+ main; fup .hit; tip handler; tip .hit; tip.pgd
            """,
            FLOW,
            """
            hw int                           401001 main+0x1 =>           401004 handler+0x0
            iret                             401004 handler+0x0 =>           401001 main+0x1
            tr end  syscall                  401002 main+0x2 =>                0 [unknown]
            """,
        )

    def test_fup_and_pgd_leave_the_traced_code(self):
        self.check(
            """
            code app
            main:   jmp next
            next:   nop
            .hit:   syscall
            end
            exec app
            psb+; mode.exec 64; tip.pge main; fup .hit; tip.pgd; tip.pge .hit; fup .hit; tip.pgd
            """,
            FLOW,
            """
            tr strt jmp                           0 [unknown] =>           401000 main+0x0
            jmp                              401000 main+0x0 =>           401002 next+0x0
            tr end  async                    401003 next+0x1 =>                0 [unknown]
            tr strt jmp                           0 [unknown] =>           401003 next+0x1
            tr end  async                    401003 next+0x1 =>                0 [unknown]
            """,
        )

    def test_interrupt_comes_before_the_branch_at_its_address(self):
        self.check(
            """
            code app
            main:   nop
            .hit:   jz main
                    syscall
            end
            exec app
            psb+ main; tnt t; fup .hit; tip.pgd; tip.pge .hit; tnt n; tip.pgd
            """,
            FLOW,
            """
            jcc                              401001 main+0x1 =>           401000 main+0x0
            tr end  async                    401001 main+0x1 =>                0 [unknown]
            tr strt jmp                           0 [unknown] =>           401001 main+0x1
            tr end  syscall                  401003 main+0x3 =>                0 [unknown]
            """,
        )


class Filters(PerfAgrees):
    def test_direct_call_leaves_the_range(self):
        self.check(
            """
            code app
            main:   jmp .on
            .on:    call outside
            .back:  syscall
            outside: ret
            end
            filter main outside
            exec app
            psb+; mode.exec 64; tip.pge main; tip.pgd outside; tip.pge .back; tip.pgd
            """,
            FLOW,
            """
            tr strt jmp                           0 [unknown] =>           401000 main+0x0
            jmp                              401000 main+0x0 =>           401002 main+0x2
            tr end  call                     401002 main+0x2 =>           401009 outside+0x0
            tr strt jmp                           0 [unknown] =>           401007 main+0x7
            tr end  syscall                  401007 main+0x7 =>                0 [unknown]
            """,
        )

    @perf_differs("perf gives the target of the conditional branch as its source too")
    def test_conditional_and_indirect_branches_leave_the_range(self):
        self.check(
            """
            code app
            main:   jz outside
            .again: call *%rax
            .last:  ret
            outside: ret
            end
            filter main outside
            exec app
            psb+; mode.exec 64
            tip.pge main; tip.pgd outside
            tip.pge .again; tip.pgd outside
            tip.pge .last; tip.pgd outside
            """,
            FLOW,
            """
            tr strt jmp                           0 [unknown] =>           401000 main+0x0
            tr end  jcc                      401000 main+0x0 =>           401005 outside+0x0
            tr strt jmp                           0 [unknown] =>           401002 main+0x2
            tr end  call                     401002 main+0x2 =>           401005 outside+0x0
            tr strt jmp                           0 [unknown] =>           401004 main+0x4
            tr end  return                   401004 main+0x4 =>           401005 outside+0x0
            """,
        )

    def test_tracestop_ends_the_trace_until_the_next_start(self):
        self.check(
            """
            code app
            main:   call *%rax
            stop:   nop
            .end:   syscall
            end
            stop-filter stop .end
            exec app
            psb+ main; tip.pgd stop; tracestop
            psb+; mode.exec 64; tip.pge .end; tip.pgd
            """,
            FLOW,
            """
            tr end  call                     401000 main+0x0 =>           401002 stop+0x0
            tr strt jmp                           0 [unknown] =>           401003 stop+0x1
            tr end  syscall                  401003 stop+0x1 =>                0 [unknown]
            """,
        )
