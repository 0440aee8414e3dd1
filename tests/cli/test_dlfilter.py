"""--dlfilter, with filters that are built against perf's own header."""

import re
import shutil
import unittest
from pathlib import Path

from support import PerfAgrees, capture, compile_program, encode, ptscript, scenario, scratch, script

needs_header = unittest.skipUnless(
    Path("/usr/include/perf/perf_dlfilter.h").exists(), "perf's header is not installed"
)

CALL = """
    record ptw fup_on_ptw
    code app
    main:   call leaf
            syscall
    leaf:   ptwrite %eax
            ret
    end
    exec app
    psb+ main; ptw 0x1234 ip; fup leaf; tnt t; tip.pgd
    """
BRANCHES = "--itrace=b -F ip,sym"


def filter_of(body, name="filter.c"):
    source = "#include <stdio.h>\n#include <perf/perf_dlfilter.h>\n" + body
    if name.endswith(".cc"):
        source = f'#include <iostream>\nextern "C" {{\n{source}\n}}'
    return compile_program(name, "-shared", "-fPIC", source=source)


def inquisitive():
    return compile_program("inquisitive_filter.c", "-shared", "-fPIC")


def answers(text, *arguments):
    """What the inquisitive filter prints, without the build ids, which depend on the linker."""
    recording = scenario(text)
    printed = script(recording, "--symfs", recording.parent, "--dlfilter", inquisitive(), *arguments)
    return re.sub(r" id [0-9a-f]{40}", " id ID", printed)


@needs_header
class Interface(PerfAgrees):
    def test_a_branch_and_its_two_places(self):
        printed = answers(CALL, *BRANCHES.split(), "--dlarg", "-x", "--dlarg=two words")
        self.assertEqual(
            printed.splitlines()[:8],
            [
                "argument -x",
                "argument two words",
                "branches:u 100/100 cpu 0 time 1000001000 ip 401000 addr 401007 flags 3 period 1 id 1000000100 mode 2 misc 0",
                "  ipc 0/0 weight 0 data 0 tx 0 type 0 config 4 user 1 raw ",
                "  ip main+0 1000 in 1000-1007 binding 0 kernel 0 /app 64-bit 1 id ID comm app filtered 0",
                "  addr leaf+0 1007 in 1007-100c binding 0 kernel 0 /app 64-bit 1 id ID comm - filtered 0",
                "  next main+1 1001 in 1000-1007 binding 0 kernel 0 /app 64-bit 1 id ID comm - filtered 0",
                "  insn e802000000 code e802",
            ],
        )
        self.assertTrue(printed.endswith("stop after 3\n"))

    def test_raw_data_call_chain_and_branch_stack(self):
        lines = answers(CALL, "--itrace=wgl", "-F", "event").splitlines()
        self.assertEqual(
            lines[1],
            "  ipc 0/0 weight 0 data 0 tx 0 type 80000000 config 0 user 1 raw 010000003412000000000000 <fffffffffffffe00 <401007 <401005 401000>401007",
        )

    def test_early_filter_sees_what_the_selection_drops(self):
        printed = answers(CALL, *BRANCHES.split(), "-S", "leaf")
        self.assertEqual(
            re.findall(r"  ip (\w+).* filtered (\d)", printed), [("main", "1"), ("leaf", "0"), ("main", "1")]
        )
        self.assertTrue(printed.endswith("stop after 1\n"))

    def test_what_it_prints_comes_in_its_place(self):
        prints = """
            int filter_event(void* data, const struct perf_dlfilter_sample* sample, void* context) {
              std::cout << "at " << std::hex << sample->ip << std::endl;
              printf(">");
              return sample->addr == 0;
            }"""
        self.check(
            CALL,
            f"{BRANCHES} --dlfilter {filter_of(prints, 'filter.cc')}",
            """
            at 401000
            >           401000 main
            at 40100b
            >           40100b leaf
            at 401005
            >
            """,
        )

    def test_source_line(self):
        asks = """
            struct perf_dlfilter_fns perf_dlfilter_fns;
            int filter_event(void* data, const struct perf_dlfilter_sample* sample, void* context) {
              __u32 line;
              const char* file = perf_dlfilter_fns.srcline(context, &line);
              if (file) printf("%s:%u\\n", file, line);
              return 1;
            }"""
        program = compile_program("freestanding.cc", "-nostdlib", "-static")
        printed = script(encode(capture(program)), "--itrace=b", "--dlfilter", filter_of(asks))
        self.assertRegex(printed.splitlines()[-1], r"freestanding\.cc:18$")

    def test_an_older_filter_has_room_for_less(self):
        asks = """
            #include <stddef.h>
            struct perf_dlfilter_fns perf_dlfilter_fns;
            int filter_event(void* data, const struct perf_dlfilter_sample* sample, void* context) {
              struct perf_dlfilter_al at = {.size = offsetof(struct perf_dlfilter_al, comm), .comm = "kept"};
              perf_dlfilter_fns.resolve_address(context, sample->ip, &at);
              printf("%s %s\\n", at.sym, at.comm);
              if (perf_dlfilter_fns.al_cleanup) perf_dlfilter_fns.al_cleanup(context, &at);
              return 1;
            }""".replace(
            "perf_dlfilter_fns.al_cleanup", "((void (*)(void*, void*))((void**)&perf_dlfilter_fns)[8])"
        )
        self.check(CALL, f"{BRANCHES} --dlfilter {filter_of(asks)}", "main kept\nleaf kept\nmain kept")


@needs_header
class Running(unittest.TestCase):
    def decode(self, dlfilter, **options):
        recording = scenario(CALL)
        arguments = ["-i", recording, "--symfs", recording.parent, *BRANCHES.split(), "--dlfilter", dlfilter]
        return ptscript(*arguments, **options)

    def test_a_negative_return_ends_the_run_and_keeps_what_came_before(self):
        result = self.decode(
            filter_of("""
                int filter_event(void* data, const struct perf_dlfilter_sample* sample, void* context) {
                  return sample->ip == 0x401000 ? 0 : -7;
                }
                int stop(void* data, void* context) { return puts("stopped") < 0; }""")
        )
        self.assertEqual((result.returncode, result.stdout.split()), (2, ["401000", "main", "stopped"]))
        self.assertRegex(result.stderr, "filter_event of the dlfilter .* failed with -7")

    def test_a_filter_that_cannot_start(self):
        result = self.decode(filter_of('int start(void** data, void* context) { puts("usage"); return -1; }'))
        self.assertEqual((result.returncode, result.stdout), (2, "usage\n"))

    def test_a_missing_filter_is_named(self):
        result = self.decode("absent.so")
        self.assertEqual(result.returncode, 2)
        self.assertIn("absent.so", result.stderr)

    def test_filters_in_the_current_folder_are_listed_and_found(self):
        folder = scratch()
        shutil.copy(inquisitive(), folder / "here.so")
        (folder / "junk.so").write_text("junk")
        listed = ptscript("--list-dlfilters", cwd=folder).stdout
        self.assertIn(f"  {'here.so':36} Asks about everything\n", listed)
        self.assertNotIn("junk", listed)
        self.assertNotIn("Another", listed)
        self.assertIn(f"{'':39}Another.\n", ptscript("-v", "--list-dlfilters", cwd=folder).stdout)
        self.assertIn("stop after 3", self.decode("here.so", cwd=folder).stdout)

    def test_order_holds_across_pages_and_threads(self):
        echoes = """
            int filter_event(void* data, const struct perf_dlfilter_sample* sample, void* context) {
              return printf("%llx", sample->ip) < 0;
            }"""
        recording = encode(
            capture(compile_program("detours.cc", "-static-libstdc++", "-static-libgcc", "-no-pie"))
        )
        printed = script(recording, "--itrace=b", "-F", "ip", "-j4", "--dlfilter", filter_of(echoes))
        pairs = [line.split() for line in printed.splitlines()]
        self.assertGreater(len(pairs), 10_000)
        self.assertEqual([pair for pair in pairs if pair[0] != pair[1]], [])
