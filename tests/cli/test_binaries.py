"""Finding, checking and naming the code that ran, and the commands info and archive."""

import os
import re
import shutil
import socket
import struct
import unittest

import support
from support import capture, encode, output_of, ptscript, scenario, scratch, script
from test_true_flow import tangle

SOURCE = """\
#include <sys/sdt.h>
volatile int sink;
static inline void bump(void) { sink++; }
__attribute__((noinline)) static void leaf(int n) { DTRACE_PROBE1(small, passed, n); bump(); }
void _start(void) {
  for (int i = 0; i < ROUNDS; i++) leaf(sink);
  asm volatile("syscall" : : "a"(60), "D"(0));
}
"""
LINES = ("--itrace=be", "-F", "ip,sym,symoff,dso,addr,srcline")


def build(folder, *flags, rounds=3):
    (folder / "small.c").write_text(SOURCE)
    command = ["cc", "-O1", "-g", "-nostdlib", "-static", "-Wl,--build-id", f"-DROUNDS={rounds}", *flags]
    output_of(*command, "small.c", "-o", "small", cwd=folder)
    return folder / "small"


def build_id(program):
    return re.search(r"Build ID: (\w+)", output_of("readelf", "-n", program))[1]


def place(source, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(source, path)


def info(recording, *arguments):
    return output_of(support.PTSCRIPT, "info", "-i", recording, *arguments)


class WithProgram(unittest.TestCase):
    """Each test has a program of its own, its recording, and what that decoded to at first."""

    maxDiff = None

    def setUp(self):
        self.folder = scratch()
        self.program = build(self.folder)
        self.recorded_id = build_id(self.program)
        self.recording = encode(capture(self.program))
        self.lines = script(self.recording, *LINES)
        self.assertEqual(self.lines.count("leaf+0x0"), 3)
        self.assertIn("small.c:6", self.lines)

    def keep_and_rebuild(self, path):
        place(self.program, path)
        build(self.folder, "-O0", rounds=4)

    def split_debug_file(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        output_of("objcopy", "--only-keep-debug", "--compress-debug-sections", self.program, path)
        output_of("strip", self.program)
        self.assertNotIn("leaf", script(self.recording, *LINES))


class Identity(WithProgram):
    def test_a_rebuilt_program_is_not_walked(self):
        build(self.folder, "-O0")
        result = ptscript("-i", self.recording, *LINES)
        self.assertEqual(result.returncode, 0)
        self.assertIn("Failed to get instruction", result.stdout)
        self.assertNotRegex(result.stdout, "leaf|_start")
        (message,) = [line for line in result.stderr.splitlines() if str(self.program) in line]
        for part in (self.recorded_id, build_id(self.program), "--symfs"):
            self.assertIn(part, message)
        self.assertRegex(info(self.recording), f"code +none: {self.program} is not the recorded file")

    def test_returns_to_a_rebuilt_program_are_not_blamed_on_the_code(self):
        command = ("cc", "-Wl,--build-id", support.PROGRAMS / "errands.c", "-o", self.folder / "errands")
        output_of(*command, "-O2")
        recording = encode(capture(self.folder / "errands"))
        output_of(*command, "-O0")
        result = ptscript("-i", recording, "--itrace=e")
        self.assertIn("Trace doesn't match instruction", result.stdout)
        self.assertRegex(result.stderr, r"\A[^\n]*is not the recorded file[^\n]*\n\Z")
        for report in ("profile", "baseline"):
            self.assertNotIn("may have changed", ptscript(report, "-i", recording).stderr)

    def test_the_build_id_cache(self):
        home = scratch()
        self.keep_and_rebuild(home / ".debug/.build-id" / self.recorded_id[:2] / self.recorded_id[2:] / "elf")
        self.assertEqual(script(self.recording, *LINES, "--buildid-dir", home / ".debug"), self.lines)
        self.assertEqual(
            script(self.recording, *LINES, env=support.ENVIRONMENT | {"HOME": str(home)}), self.lines
        )

    def test_both_layouts_of_symfs(self):
        tree, flat = scratch(), scratch()
        place(self.program, flat / "small")
        self.keep_and_rebuild(tree / self.program.relative_to("/"))
        for symfs in (tree, f"{tree},hierarchy", f"{flat},flat"):
            self.assertEqual(script(self.recording, *LINES, "--symfs", symfs), self.lines)
        self.assertNotIn("leaf", script(self.recording, *LINES, "--symfs", flat))

    def test_a_debug_file_by_its_link(self):
        self.split_debug_file(self.folder / "small.dbg")
        output_of("objcopy", "--add-gnu-debuglink=small.dbg", "small", cwd=self.folder)
        self.assertEqual(script(self.recording, *LINES), self.lines)
        self.assertRegex(info(self.recording), f"debug file +{self.folder}/small.dbg\n")


class Names(WithProgram):
    def test_cxx_and_both_rust_schemes(self):
        names = {
            "_ZN4work7descendEi": "work::descend(int)",
            "_ZN4core3fmt5write17h0123456789abcdefE": "core::fmt::write",
            "_RNvCs1234_5crate4main": "crate::main",
        }
        for raw, name in names.items():
            renamed = scratch()
            output_of("objcopy", f"--redefine-sym=leaf={raw}", self.program, renamed / "small")
            arguments = (self.recording, *LINES, f"--symfs={renamed},flat")
            self.assertEqual(script(*arguments), self.lines.replace("leaf", name))
            self.assertEqual(script(*arguments, "--no-demangle"), self.lines.replace("leaf", raw))

    def test_symbols_in_gnu_debugdata(self):
        self.split_debug_file(self.folder / "mini")
        output_of("xz", self.folder / "mini")
        output_of("objcopy", "--add-section", ".gnu_debugdata=mini.xz", "small", cwd=self.folder)
        self.assertEqual(script(self.recording, *LINES).count("leaf+0x0"), 3)
        self.assertRegex(info(self.recording), "symbols +.*gnu_debugdata")

    def test_damaged_dwarf_costs_only_the_lines(self):
        (self.folder / "junk").write_bytes(b"\xff" * 64)
        output_of("objcopy", "--update-section", ".debug_line=junk", "small", cwd=self.folder)
        result = ptscript("-i", self.recording, *LINES)
        self.assertEqual((result.returncode, result.stdout.count("leaf+0x0")), (0, 3))
        self.assertNotIn("small.c", result.stdout)
        self.assertEqual(result.stderr.count(str(self.program)), 1)


class WithoutBuildId(unittest.TestCase):
    def record(self):
        """A recording on this host that knows its program only by the inode."""
        folder = scratch()
        program = build(folder, "-Wl,--build-id=none")
        data = encode(capture(program), f"--hostname={socket.gethostname()}").read_bytes()
        at = data.index(bytes(program)) - 24  # the inode, its generation, and the mapping's flags
        (folder / "perf.data").write_bytes(
            data[:at] + struct.pack("<Q", program.stat().st_ino) + data[at + 8 :]
        )
        self.assertIn("leaf", script(folder / "perf.data", *LINES))
        return folder / "perf.data", program

    def assert_refused(self, recording, reason):
        result = ptscript("-i", recording, *LINES)
        self.assertNotIn("leaf", result.stdout)
        self.assertIn(reason, result.stderr)
        self.assertIn("leaf", script(recording, *LINES, "--symfs=/"))

    def test_a_replaced_file(self):
        recording, program = self.record()
        os.replace(shutil.copy2(program, program.with_name("new")), program)
        self.assert_refused(recording, "its inode differs")

    def test_a_file_that_was_overwritten_in_place(self):
        recording, program = self.record()
        later = recording.stat().st_mtime_ns + 1_000_000
        os.utime(program, ns=(later, later))
        self.assert_refused(recording, "was modified after the recording")


JIT = """
    code blob at=0x7000 unmapped
    first:  call second
            syscall
    second: ret
    end
    exec app bare
    mmap //anon at=0x7000 size=0x1000
    mmap {folder}/jit-100.dump at=0x9000 size=0x1000
    wait 1000
    psb+; mode.exec 64; tip.pge first; tnt t; tip.pgd
    """
JIT_LINES = ("--itrace=be", "-F", "ip,sym,addr")
JIT_FLOW = (
    "0 [unknown] => 7000 first 7000 first => 7007 second 7007 second => 7005 first 7005 first => 0 [unknown]"
)


def jitdump():
    timed_by_tsc, x86_64, tsc = 1, 62, 1_000_001_500
    dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, x86_64, 0, 100, tsc, timed_by_tsc)
    for index, (name, start, digits) in enumerate(
        ((b"first", 0x7000, "e8020000000f05"), (b"second", 0x7007, "c3"))
    ):
        code = bytes.fromhex(digits)
        body = struct.pack("<2I4Q", 100, 100, start, start, len(code), index) + name + b"\0" + code
        dump += struct.pack("<2IQ", 0, 16 + len(body), tsc) + body
    return dump


class GeneratedCode(unittest.TestCase):
    def setUp(self):
        self.folder = scratch()
        self.recording = scenario(JIT.format(folder=self.folder))

    def flow(self, recording, *arguments):
        return " ".join(script(recording, *JIT_LINES, *arguments).split())

    def test_a_perf_map_gives_names_but_no_code(self):
        (self.folder / "tmp").mkdir()
        (self.folder / "tmp/perf-100.map").write_bytes(b"7000 7 JS:first one\r\n\r\n7007 1 second\r\n")
        self.assertRegex(
            self.flow(self.recording, "--symfs", self.folder), "=> 7000 JS:first one .*Failed to get"
        )
        self.assertRegex(
            info(self.recording, "--symfs", self.folder), f"symbols +{self.folder}/tmp/perf-100.map"
        )

    def test_a_jitdump_directly_and_from_an_archive(self):
        (self.folder / "jit-100.dump").write_bytes(jitdump())
        self.assertEqual(self.flow(self.recording), JIT_FLOW)
        archive = scratch()
        output_of(support.PTSCRIPT, "archive", "-i", self.recording, archive)
        shutil.rmtree(self.folder)
        self.assertEqual(self.flow(self.recording, "--symfs", archive), JIT_FLOW)

    def test_a_sample_is_not_named_for_code_that_came_after_it(self):
        (self.folder / "jit-100.dump").write_bytes(jitdump())
        recording = scenario(
            f"""
            event clock
            exec app bare
            mmap {self.folder}/jit-100.dump at=0x9000 size=0x1000
            wait 100; sample clock 0x7000; wait 1000; sample clock 0x7000
            """
        )
        self.assertEqual("7000 [unknown] 7000 first", " ".join(script(recording, "-F", "ip,sym").split()))

    def names(self, events):
        """Of the samples among `events`. The functions are made 500 ticks after those begin."""
        (self.folder / "jit-100.dump").write_bytes(jitdump())
        dump = f"mmap {self.folder}/jit-100.dump at=0x9000 size=0x1000"
        return script(scenario(f"event clock; exec app bare; {dump}; {events}"), "-F", "ip,sym").split()[1::2]

    def test_the_end_of_a_round_does_not_move_the_time_of_code(self):
        events = (
            "wait 100; sample clock 0x7000; round; round; " * 2
            + "wait 1000; sample clock 0x7000; round; round"
        )
        self.assertEqual(["[unknown]", "[unknown]", "first"], self.names(events))

    def test_code_outlasts_a_new_report_of_its_memory_but_not_a_file_there(self):
        mappings = (
            "//anon at=0x6000 size=0x2000",
            "/gone at=0x7000 size=0x1000",
            "//anon at=0x7000 size=0x1000",
        )
        events = "".join(f"wait 1000; mmap {one}; wait 10; sample clock 0x7000; " for one in mappings)
        self.assertEqual(["first", "[unknown]", "[unknown]"], self.names(events))

    @unittest.skipUnless(shutil.which("perf"), "perf is not installed")
    def test_after_perf_inject(self):
        (self.folder / "jit-100.dump").write_bytes(jitdump())
        output_of("perf", "inject", "--jit", "-f", "-i", self.recording, "-o", self.folder / "injected.data")
        (self.folder / "jit-100.dump").unlink()
        self.assertEqual(self.flow(self.folder / "injected.data"), JIT_FLOW)


class SourceAndProbes(WithProgram):
    def test_srcline_and_srccode_for_each_form_of_dwarf(self):
        for flags in ("-gdwarf-4", "-gdwarf-5", "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf"):
            with self.subTest(flags):
                folder = scratch()
                recording = encode(capture(build(folder, *flags.split())))
                printed = script(recording, "--itrace=i1i", "-F", "ip,srcline,srccode", "--full-source-path")
                self.assertIn(f"  {folder}/small.c:3\n|3        {SOURCE.splitlines()[2]}\n", printed)
                self.assertRegex(
                    script(recording, "--itrace=i1ig", "-F", "ip,sym"), r"bump \(inlined\)\n.* leaf\n"
                )

    def test_probes_alone(self):
        printed = script(self.recording, "--usdt", "-F", "event,ip,sym")
        self.assertEqual(
            [line.split()[::2] for line in printed.splitlines()], [["sdt_small:passed:", "leaf"]] * 3
        )
        self.assertEqual(script(self.recording, "--usdt=small:p*", "-F", "event,ip,sym"), printed)
        self.assertIn("no USDT probe matches", ptscript("-i", self.recording, "--usdt=other").stderr)

    def test_probes_among_the_branches(self):
        printed = script(self.recording, "--usdt", "--itrace=cr", "-F", "event,flags")
        kinds = [line.split()[1] if "branches" in line else "probe" for line in printed.splitlines()]
        self.assertEqual([kind for kind in kinds if kind != "tr"], ["call", "probe", "return"] * 3)

    def test_probes_in_threads_and_a_child(self):
        self.assertEqual(script(encode(tangle()), "--usdt").count("sdt_tangle:tallied"), 7)

    def test_info_lists_the_probes(self):
        site = script(self.recording, "--usdt", "-F", "ip").split()[0]
        self.assertRegex(
            info(self.recording, "--probes"),
            f"^{self.program}\n  0x{site}  sdt_small:passed  arguments -4@%\\w+\n$",
        )

    def test_info_shows_a_semaphore(self):
        folder = scratch()
        (folder / "gate.h").write_text(
            '#define _SDT_HAS_SEMAPHORES 1\nunsigned short small_passed_semaphore __attribute__((section(".probes")));'
        )
        program = build(folder, "-include", "gate.h")
        address = re.search(r"0*(\w+) . small_passed_semaphore", output_of("nm", program))[1]
        self.assertIn(f"  semaphore 0x{address}  ", info(encode(capture(program)), "--probes=small"))


class Info(unittest.TestCase):
    def test_the_trace_its_clock_and_its_losses(self):
        recording = scenario("""
            record mtc_period=3 tsc-per-ctc=100 noretcomp ptw
            code app
            main:   jz main
            end
            exec app
            fork 100/101
            psb+ main; ovf; fup main; aux lose=8
            time 3_000_000_000; psb+ main; ovf
            """)
        printed = info(recording, "--symfs", recording.parent)
        for row in (
            r"trace +\d+ bytes of Intel PT from 1 CPU",
            "options +user branch tsc mtc noretcomp ptw",
            r"resolution +800 ns \(MTC\)",
            r"time +1.000000000 to 3.000000000 \(2.000000000 s\)",
            "losses +overflows in the processor: 2; gaps where the trace buffer was full: 1",
            " +100 +101 +app",
            f"/app\n  build id +{build_id(recording.with_name('app'))}\n  code +{recording.parent}/app\n  symbols +.symtab .*",
        ):
            self.assertRegex(printed, f"(?m)^{row}$")
        self.assertRegex(
            info(recording, "--symfs", scratch()), "code +none: cannot find /app .*\n  symbols +none"
        )

    def test_plt_slots_are_where_objdump_has_them(self):
        recording = encode(tangle())
        program, *rows = info(recording, "--plt=tangle").splitlines()
        listing = output_of("objdump", "-d", "-j", ".plt", program)
        self.assertIn(f"  {int(re.search(r'(?m)^(.+) <dlopen@plt>:', listing)[1], 16):#x}  dlopen@plt", rows)
        self.assertEqual(ptscript("info", "-i", recording, "--plt=absent").returncode, 2)


class Archive(WithProgram):
    def archive(self, recording, folder, *arguments):
        return ptscript("archive", "-i", recording, folder, *arguments)

    def test_it_decodes_the_same_once_the_originals_are_gone(self):
        self.split_debug_file(self.folder / "small.dbg")
        output_of("objcopy", "--add-gnu-debuglink=small.dbg", "small", cwd=self.folder)
        folder = scratch() / "new"
        self.assertRegex(self.archive(self.recording, folder).stdout, "^2 files")
        shutil.rmtree(self.folder)
        self.assertEqual(script(self.recording, *LINES, "--symfs", folder), self.lines)

    def test_libraries_and_their_debug_files(self):
        recording, folder = encode(tangle()), scratch()
        self.assertEqual(self.archive(recording, folder).returncode, 0)
        lines = ("--itrace=i1000ie", "-F", "ip,sym,dso,srcline")
        self.assertEqual(script(recording, *lines, "--symfs", folder), script(recording, *lines))

    def test_two_builds_share_a_folder(self):
        folder = scratch()
        self.archive(self.recording, folder)
        later = encode(capture(build(self.folder, "-O0"), "again"))
        lines = script(later, *LINES)
        for _ in range(2):
            self.assertEqual(self.archive(later, folder).returncode, 0)
        shutil.rmtree(self.folder)
        self.assertEqual(script(self.recording, *LINES, "--symfs", folder), self.lines)
        self.assertEqual(script(later, *LINES, "--symfs", folder), lines)

    def test_a_missing_file_is_named(self):
        self.program.unlink()
        result = self.archive(self.recording, scratch())
        self.assertEqual(result.returncode, 1)
        self.assertIn(f"cannot find {self.program}", result.stderr)

    def test_data_files_and_the_kernels_pages_are_left_out(self):
        private = self.folder / "small.c"
        text = f"code app\nmain: ret\nend\nexec app bare; mmap [vsyscall] at=0x5000 size=1; mmap {private} at=0x7000 size=1"
        data = bytearray(scenario(text).read_bytes())
        data[data.index(bytes(private)) - 8] = 1  # its protection: readable alone
        (self.folder / "perf.data").write_bytes(data)
        folder = scratch()
        result = self.archive(self.folder / "perf.data", folder)
        self.assertEqual((result.returncode, result.stderr, list(folder.iterdir())), (0, "", []))

    def test_nothing_is_written_outside_the_folder(self):
        outside, folder = scratch(), scratch()
        (folder / self.program.parts[1]).symlink_to(outside)
        self.assertEqual(self.archive(self.recording, folder).returncode, 0)
        self.assertEqual(list(outside.iterdir()), [])
        self.assertEqual(script(self.recording, *LINES, "--symfs", folder), self.lines)

    def test_a_folder_that_cannot_be_made(self):
        result = self.archive(self.recording, self.program / "below")
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot write", result.stderr)
