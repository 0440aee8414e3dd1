"""ptscript-perf, and the command lines of the tools that start perf themselves."""

import os
import shutil
import struct
import unittest

import support
from support import PerfAgrees, compile_program, run, scenario, scratch, without_margins
from test_dlfilter import needs_header

STAND_IN = support.TESTED / "cmd/ptscript-perf"

LOOP = """
    code app
    main:   call leaf
            jnz main
            syscall
    leaf:   nop
            ret
    end
    exec app
    psb+; mode.exec 64; tip.pge main; tnt t; tsc 1_000_200_000; tnt tt; tsc 1_000_400_000; tnt n; tip.pgd
    """


def program(folder, text):
    (folder / "perf").write_text(f"#!/bin/sh\n{text}\n")
    (folder / "perf").chmod(0o755)
    return folder


def with_path(*folders):
    return support.ENVIRONMENT | {"PATH": os.pathsep.join(map(str, folders))}


class HandingOver(unittest.TestCase):
    def setUp(self):
        # It says what it was given, and how much there is on its standard input.
        self.real = program(scratch(), f'echo real "$@"; {shutil.which("wc")} -c; exit 7')

    def stand_in(self, *arguments, **options):
        result = run(STAND_IN, *arguments, env=with_path(self.real), **options)
        return result.returncode, result.stdout

    def test_other_subcommands(self):
        for arguments in (
            ["--version"],
            ["record", "-e", "intel_pt//u", "ls"],
            ["--debug", "x", "script"],
            [],
        ):
            self.assertEqual(self.stand_in(*arguments), (7, " ".join(["real", *arguments]) + "\n0\n"))

    def test_script_is_answered(self):
        recording = scenario(LOOP)
        status, printed = self.stand_in("--no-pager", "script", "-i", recording, "--symfs", recording.parent)
        self.assertEqual(status, 0)
        self.assertIn("leaf+0x0", printed)

    def test_what_only_perf_can_do_leaves_the_pipe_unread(self):
        for line in ("-s x.py", "x.py -n", "--guestmount /m", "-F metric", "--from-a-newer-perf", "report x"):
            self.assertEqual(
                self.stand_in("script", "--header", *line.split(), input="abc"),
                (7, f"real script --header {line}\n3\n"),
            )

    def foreign_trace(self, text):
        data = bytearray(scenario(text).read_bytes())
        auxtrace_info = struct.pack("<IH", 70, 0)
        at = next(
            at for at in range(0, len(data), 4) if data[at : at + 6] == auxtrace_info and data[at + 8] == 1
        )
        data[at + 8] = 4  # Arm SPE
        return bytes(data)

    def test_another_kind_of_trace_before_the_header_is_printed(self):
        path = scratch() / "perf.data"
        path.write_bytes(self.foreign_trace(LOOP))
        self.assertEqual(
            self.stand_in("script", "--header", "-i", path), (7, f"real script --header -i {path}\n0\n")
        )

    def test_a_pipe_that_had_to_be_read_is_handed_on_whole(self):
        data = self.foreign_trace("record format=pipe" + LOOP)
        self.assertEqual(
            self.stand_in("script", input=data, encoding=None, errors=None),
            (7, f"real script --input=-\n{len(data)}\n".encode()),
        )

    def stand_ins(self):
        link, copy = scratch(), scratch()
        (link / "perf").symlink_to(STAND_IN)
        shutil.copy(STAND_IN, copy / "perf")
        return link, copy, program(scratch(), f'{STAND_IN} "$@"')

    def test_it_is_never_its_own_real_perf(self):
        folders = self.stand_ins()
        for folder in folders:
            result = run(folder / "perf", "list", env=with_path(*folders, self.real), timeout=20)
            self.assertEqual((result.returncode, result.stdout), (7, "real list\n0\n"))

    def test_without_a_real_perf_the_reason_is_given(self):
        result = run(STAND_IN, "script", "-s", "x.py", env=with_path(*self.stand_ins()), timeout=20)
        self.assertEqual(result.returncode, 2)
        self.assertRegex(result.stderr, "--script is not supported.*no real perf")


class Tools(PerfAgrees):
    def expect(self, line, expected):
        recording = scenario(LOOP)
        perf = (
            [support.REFERENCE, "script", "-f"] if support.REFERENCE else [STAND_IN, "script", "--compat=7.3"]
        )
        printed = support.output_of(*perf, "-i", recording, "--symfs", recording.parent, *line.split())
        self.assertEqual(without_margins(expected), without_margins(printed.expandtabs()))

    @needs_header
    def test_magic_trace(self):
        dlfilter = compile_program("between_functions_filter.c", "-shared", "-fPIC")
        self.expect(
            "--ns --itrace=bep -F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period"
            f" --dlfilter {dlfilter}",
            """
            100/100         1.000001000:          1         psb:                          psb offs: 0                                     0                0 [unknown] ([unknown])
            100/100         1.000001000:          1         cbr:                          cbr:  0 freq:    0 MHz (  0%)                   0                0 [unknown] ([unknown])
            100/100         1.000001000:          1  branches:u:   tr strt jmp                           0 [unknown] ([unknown]) =>           401000 main+0x0 (/app)
            100/100         1.000001000:          1  branches:u:   call                             401000 main+0x0 (/app) =>           401009 leaf+0x0 (/app)
            100/100         1.000001000:          1  branches:u:   return                           40100a leaf+0x1 (/app) =>           401005 main+0x5 (/app)
            100/100         1.000200000:          1  branches:u:   call                             401000 main+0x0 (/app) =>           401009 leaf+0x0 (/app)
            100/100         1.000200000:          1  branches:u:   return                           40100a leaf+0x1 (/app) =>           401005 main+0x5 (/app)
            100/100         1.000400000:          1  branches:u:   tr end  syscall                  401007 main+0x7 (/app) =>                0 [unknown] ([unknown])
            """,
        )

    def test_flamegraph(self):
        self.expect(
            "--itrace=i100usg",
            """
            app     100 [000]     1.000200:          4 instructions:u:
                              401005 main+0x5 (/app)

            app     100 [000]     1.000400:          4 instructions:u:
                              401005 main+0x5 (/app)
            """,
        )

    def test_bolt_and_llvm_profgen(self):
        self.expect(
            "--itrace=i4il2 -F pid,ip,brstack --show-mmap-events",
            """
            100 PERF_RECORD_MMAP2 100/100: [0x401000(0x1000) @ 0x1000 fe:00 761345 0]: r-xp /app
            100            401005 0x40100a/0x401005/-/-/-/0//-  0x401000/0x401009/-/-/-/0//-
            100            401005 0x40100a/0x401005/-/-/-/0//-  0x401000/0x401009/-/-/-/0//-
            """,
        )
