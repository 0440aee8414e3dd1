"""The fields, tracepoints and call chains of recorded samples."""

import unittest

import perf_data as data
import support
from perf_data import DEFERRED, IN_KERNEL, IN_USER, Recording

KERNEL = 0xFFFFFFFF81000000


def lines(recording, *options):
    return [" ".join(line.split()) for line in support.script(recording.write(), *options).splitlines()]


def addresses(recording, *options):
    text = support.script(recording.write(), "-F", "ip", *options)
    return [[int(frame, 16) for frame in chain] for chain in data.chains_in(text)]


class Fields(support.PerfAgrees):
    def test_memory_fields_in_both_byte_orders(self):
        fields = data.ADDR | data.WEIGHTS | data.DATA_SRC | data.PHYS_ADDR | data.DATA_PAGE | data.CODE_PAGE
        for order in "<>":
            recording = Recording(order=order)
            event = recording.event("loads", fields, kind=(4, 0x1CD))
            recording.sample(
                event, 0x1000, recording.words(0xBEEF, 3 << 48 | 2 << 32 | 1, 0x68100142, 0xF00, 2 << 20, 0)
            )
            source = "68100142 |OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK N/A"
            self.assertEqual(
                [f"beef {source} 1 2 3 1000 f00 2M N/A"],
                lines(recording, "-F-comm,-tid,-time,-period,-event,-sym,-symoff,-dso"),
            )

    def test_with_reltime_a_range_counts_from_the_first_sample(self):
        recording = Recording()
        event = recording.event("cpu-clock")
        sample_time = 21
        recording.features[sample_time] = recording.words(50 * 10**9, 54 * 10**9)
        for second in range(50, 55):
            recording.time = second * 10**9
            recording.sample(event, second)
        self.assertEqual(["34", "35"], lines(recording, "-Fip", "--reltime", "--time=1.5,3.5"))
        if not support.REFERENCE:
            self.assertEqual(["34", "35"], lines(recording, "-Fip", "--reltime", "--time=51.5,53.5"))

    def test_data_source_column_only_widens(self):
        recording = Recording()
        event = recording.event("loads", data.DATA_SRC)
        for source in (0, 0x68100142, 0):
            recording.sample(event, 0x1000, recording.words(source))
        first, widest, last = map(len, support.script(recording.write(), "-F", "data_src").splitlines())
        self.assertLess(first, widest)
        self.assertEqual(widest, last)

    def test_registers_have_the_names_of_the_recorded_machine(self):
        for arch, expected in (("x86_64", "ABI:2 AX:0x0 DX:0xff"), ("aarch64", "ABI:2 x0:0x0 x3:0xff")):
            recording = Recording(arch)
            event = recording.event("cpu-clock", data.INTR_REGS, registers=0b1001)
            recording.sample(event, 0x1000, recording.words(2, 0, 255))
            self.assertEqual([expected], lines(recording, "-F", "iregs"))

    def test_cgroup(self):
        recording = Recording()
        event = recording.event("cpu-clock", data.CGROUP)
        recording.side_band(19, recording.words(7) + data.padded(b"/batch\0"))
        for cgroup in (7, 8):
            recording.sample(event, 0x1000, recording.words(cgroup))
        self.assertEqual(["/batch", "unknown"], lines(recording, "-F", "cgroup"))

    def test_group_gives_a_line_for_each_counter_that_moved(self):
        recording = Recording()
        leader, member = (recording.event(name, data.READ, read=0b1100) for name in ("clock", "faults"))
        for clock, faults in ((10, 3), (25, 3), (26, 5)):
            recording.sample(leader, 0x1000, recording.words(2, clock, leader, faults, member))
        expected = ["10 clock:", "3 faults:", "15 clock:", "1 clock:", "2 faults:"]
        self.assertEqual(expected, lines(recording, "-F", "period,event"))

    def test_off_cpu_sample_is_what_its_raw_data_says(self):
        recording = Recording()
        event = recording.event("offcpu-time", data.PERIOD | data.RAW, kind=(1, 10))
        recording.side_band(3, recording.pack("II", 100, 101) + data.padded(b"sleeper\0"))
        truth = (
            recording.pack("IIQ", 100, 101, 5000)
            + recording.chain(IN_USER, 0x2000, 0x3000)
            + recording.words(1)
        )
        recording.sample(event, 0x1000, recording.words(1) + recording.raw(truth))
        expected = [
            "sleeper 101 1.000002: 5000 offcpu-time:",
            "2000 [unknown] ([unknown])",
            "3000 [unknown] ([unknown])",
            "",
        ]
        self.assertEqual(expected, lines(recording))

    def test_unsorted_sample_follows_the_records_before_it_in_the_file(self):
        recording = Recording()
        event = recording.event("cpu-clock")
        recording.sample(event, 0x1000)
        recording.time -= 1500
        recording.side_band(3, recording.pack("II", 100, 100) + data.padded(b"renamed\0"))
        self.assertEqual(["renamed"], lines(recording, "-F", "comm"))
        self.assertEqual(["app"], lines(recording, "-F", "comm", "--show-round-events"))

    def test_period_of_any_width(self):
        recording = Recording()
        event = recording.event("cycles", data.PERIOD)
        periods = (123456, 7, 9999999999, 10**10, 12, 2**63)
        for period in periods:
            recording.sample(event, 0x1000, recording.words(period))
        expected = "".join(f"{period:10} cycles: \n" for period in periods)
        self.assertEqual(expected, support.script(recording.write(), "-F", "period,event"))

    def test_bpf_output(self):
        recording = Recording()
        recording.sample(
            recording.event("out", data.RAW, kind=(1, 10)), 0x1000, recording.raw(b"hello, you\0")
        )
        expected = """
            BPF output: 0000: 68 65 6c 6c 6f 2c 20 79  hello, y
                        0008: 6f 75 00 00              ou..
            BPF string: "hello, you"
        """
        printed = support.script(recording.write()).partition("\n")[2]
        self.assertEqual(support.without_margins(expected), support.without_margins(printed))

    def test_branch_that_was_not_taken(self):
        recording = Recording()
        event = recording.event("cycles", data.BRANCHES, kind=(0, 0), branches=1 << 3)
        recording.sample(event, 5, recording.words(2, 3, 4, 1 << 33 | 2, 1, 2, 3 << 33 | 1))
        self.assertEqual(["0x3/0x4/PN/-/-/0//- 0x1/0x2/MN/-/-/0//-"], lines(recording, "-F", "brstack"))
        self.assertIn("0000000000000002 0 cycles M    1 ", support.script(recording.write(), "-D"))

    def test_header_of_a_node_without_cpus(self):
        recording = Recording()
        recording.sample(recording.event("cpu-clock"), 5)
        recording.features[14] = recording.pack("IIQQ", 1, 2, 8, 4) + recording.text("")
        self.assertIn("# node2 cpu list : -1\n", support.script(recording.write(), "--header-only", "-I"))

    def test_branch_counters(self):
        code = support.scratch() / "code"
        code.write_bytes(b"\xeb\x00" * 16)
        recording = Recording()
        event = recording.event("cycles", data.BRANCHES, kind=(0, 0), branches=1 << 19 | 1 << 3)
        recording.capabilities(branch_counter_nr=4, branch_counter_width=2)
        recording.mmap(code, 0x1000, 32)
        stack = recording.words(3, 0x1004, 0x1006, 0, 0x1002, 0x1004, 0, 0x1000, 0x1002, 0, 3, 0, 2)
        recording.sample(event, 0x1006, stack)
        printed = support.script(recording.write(), "-F", "ip,brstackinsn,brcntr")
        self.assertIn("# cycles = A\n", printed)
        self.assertEqual(
            ["AA ", "- ", "AAA+ "],
            [line.split("\t# br_cntr: ")[1] for line in printed.splitlines() if "br_cntr" in line],
        )


FORMAT = """name: tick
ID: 7
format:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;

\tfield:int count;\toffset:8;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] name;\toffset:12;\tsize:4;\tsigned:0;
\tfield:unsigned long where;\toffset:16;\tsize:8;\tsigned:0;

print fmt: """


def ticks(print_format, *samples, order="<"):
    recording = Recording(order=order)
    recording.formats("clock", FORMAT + print_format + "\n")
    event = recording.event("clock:tick", data.RAW, kind=(2, 7))
    for count, name, where in samples:
        fields = recording.pack("HHiiIQ", 7, 0, data.PID, count, len(name) + 1 << 16 | 24, where)
        recording.sample(event, 0x1000, recording.raw(fields + name + b"\0"))
    return recording.write()


class Tracepoints(support.PerfAgrees):
    def texts(self, recording, *options, **more):
        return support.script(recording, "-F", "trace:trace", *options, **more).splitlines()

    def test_numbers_are_as_printf_has_them(self):
        text = (
            '"%d %u %04d|%4d %lx %08lx %p %#x 5%%"' + ", REC->count" * 4 + ", REC->where" * 3 + ", REC->count"
        )
        expected = [
            "-3 4294967293 -003|  -3 ab 000000ab 0xab 0xfffffffd 5%",
            "0 0 0000|   0 0 00000000 (nil) 0 5%",
        ]
        self.assertEqual(expected, self.texts(ticks(text, (-3, b"", 0xAB), (0, b"", 0))))

    def test_arithmetic_on_fields(self):
        text = (
            '"%p %lx %lu %d", ((struct page *)vmemmap_base) + REC->where, REC->where != -1UL ? REC->where << 4 : 0,'
            " (REC->where >> 4) & (3 | 8), REC->count * 2 - 1"
        )
        recording = ticks(text, (5, b"", 0xFA), (-4, b"", 2**64 - 1))
        self.assertEqual(["0xfa fa0 11 9", "0xffffffffffffffff 0 11 -9"], self.texts(recording))

    def test_more_texts_than_are_remembered(self):
        names = [f"n{serial % 20000}" for serial in range(30000)]
        recording = ticks('"%s", __get_str(name)', *((0, name.encode(), 0) for name in names))
        self.assertEqual(names, self.texts(recording))

    def test_each_piece_follows_its_own_fields(self):
        text = '"%s: %s %s", __get_str(name), __print_flags(REC->where, ",", {1, "A"}, {2, "B"}), REC->count > 1 ? "many" : "one"'
        recording = ticks(text, (1, b"ab", 1), (1, b"cd", 3), (2, b"ab", 3))
        self.assertEqual(["ab: A one", "cd: A,B one", "ab: A,B many"], self.texts(recording))

    def test_big_endian(self):
        recording = ticks(
            '"%d %s %lx", REC->count, __get_str(name), REC->where + 1', (258, b"ab", 16), order=">"
        )
        self.assertEqual(["258 ab 11"], self.texts(recording))

    @support.perf_differs("it prints control characters")
    def test_text_cannot_forge_a_line(self):
        self.assertEqual([r"a\x0ab\x1b"], self.texts(ticks('"%s", __get_str(name)', (0, b"a\nb\x1b", 0))))


class UnsafeFormats(unittest.TestCase):
    """libtraceevent alone dies of these."""

    def text(self, print_format, count=0):
        return support.script(ticks(print_format, (count, b"ab", 12)), "-F", "trace:trace").rstrip("\n")

    def test_division_by_zero(self):
        self.assertEqual("0 12 0", self.text('"%d %d %d", 5 / REC->count, REC->where % REC->count, 1 / HZ'))

    def test_divisions_go_from_left_to_right(self):
        self.assertEqual("1 9", self.text('"%d %d", REC->where / 2 / 4, REC->where * 3 / 4'))

    def test_a_length_or_index_beyond_any_record_counts_as_zero(self):
        text = (
            '"<%s%s%.*s> %d", __print_hex(REC->where, REC->count), __print_array(REC->where, REC->count, 8)'
        )
        text += ", REC->count, __get_str(name), REC->where[REC->count]"
        for count in (-1, 1 << 28):
            # A newer libtraceevent puts braces around an array.
            self.assertIn(self.text(text, count), ("<> 12", "<{}> 12"))

    def test_an_index_at_the_end_of_a_choice(self):
        self.assertEqual("12", self.text('"%d", REC->count ? 1 : REC->where[0]'))

    def test_a_damaged_field_costs_the_text(self):
        recording = Recording()
        recording.formats("clock", FORMAT.replace("int count", "int[] count") + '"%d", REC->count\n')
        recording.sample(recording.event("clock:tick", data.RAW, kind=(2, 7)), 0x1000, recording.raw(b"\7\0"))
        result = support.ptscript("-i", recording.write(), "-F", "trace:trace")
        self.assertEqual((0, "\n"), (result.returncode, result.stdout))
        self.assertIn("the format of the tracepoint clock:tick is damaged", result.stderr)

    def test_a_damaged_format_gives_a_list_of_the_fields(self):
        for text in (
            '"%s", __print_flags(REC->absent, "|", { 1, "A" })',
            '"%s", __get_cpumask(absent)',
            '"%s", __print_hex((u8 *)REC->where, 4)',
            '"%d", REC->where[0][0]',
            '"%999999999d", 1',
            '"%d", sizeof(',
            '"%d", ' + "(" * 100_000,
        ):
            self.assertEqual("[FAILED TO PARSE] count=0 name=ab where=0xc", self.text(text), text[:60])


class Plugins(unittest.TestCase):
    def test_a_plugin_sees_the_samples_in_order_on_any_number_of_threads(self):
        source = """
            #include <traceevent/event-parse.h>
            static int count(struct trace_seq* out, struct tep_record* record, struct tep_event* event, void* data) {
              static int seen;
              trace_seq_printf(out, "number %d", seen++);
              return 0;
            }
            int TEP_PLUGIN_LOADER(struct tep_handle* tep) {
              return tep_register_event_handler(tep, -1, "clock", "tick", count, 0);
            }
        """
        folder = support.scratch()
        (folder / "count.so").symlink_to(
            support.compile_program("count.c", "-shared", "-fPIC", source=source)
        )
        recording = ticks('"%d", REC->count', *[(0, b"", 0)] * 3000)
        environment = support.ENVIRONMENT | {"TRACEEVENT_PLUGIN_DIR": str(folder)}
        for jobs in ("-j1", "-j4"):
            printed = support.script(recording, "-F", "trace:trace", jobs, env=environment)
            self.assertEqual([f"number {n}" for n in range(3000)], printed.splitlines())


def deferred_recording():
    recording = Recording()
    event = recording.event("cpu-clock", data.CALLCHAIN, flags=[data.DEFER_CALLCHAIN])
    recording.sample(event, KERNEL, recording.chain(IN_KERNEL, KERNEL, DEFERRED, 0xC1))
    recording.sample(event, KERNEL + 1, recording.chain(IN_KERNEL, KERNEL + 1, DEFERRED, 0xC2), tid=101)
    recording.sample(event, 0x30, recording.chain(IN_USER, 0x30), tid=102)
    recording.side_band(22, recording.words(0xC1) + recording.chain(0x10, 0x20))
    return recording


def last_calls(*samples):
    """Each sample is its address, its chain, the register of its newest call, and its calls."""
    recording = Recording()
    event = recording.event("cycles", data.CALLCHAIN | data.BRANCHES, kind=(0, 0), branches=1 << 11 | 1 << 17)
    recording.capabilities(branches=4)
    for ip, chain, top, calls in samples:
        stack = recording.words(
            len(calls), top, *(word for call in calls for word in (call, call + 0x100, 0))
        )
        recording.sample(event, ip, recording.chain(*chain) + stack)
    return recording


class CallChains(support.PerfAgrees):
    def test_max_stack_does_not_count_markers(self):
        recording = Recording()
        recording.sample(
            recording.event("cpu-clock", data.CALLCHAIN),
            KERNEL,
            recording.chain(IN_KERNEL, KERNEL, IN_USER, 1, 2),
        )
        self.assertEqual([[KERNEL, 1]], addresses(recording, "--max-stack", "2"))
        self.assertEqual([f"{KERNEL:x}"], lines(recording, "-G", "-F", "ip"))

    def test_tracepoint_in_a_pipe_has_bare_names(self):
        for container, frame in (("file", "1000 [unknown] ([unknown])"), ("pipe", "1000 [unknown]")):
            recording = support.scenario(
                f"""
                record format={container} switches=sched
                event tick type=2 config=316 fields=callchain
                exec app bare; sample tick 0x1000 callchain=0x1000
                """
            )
            self.assertIn([frame], data.chains_in(support.script(recording)))

    def test_sample_waits_for_its_deferred_chain(self):
        self.assertEqual([[0x30], [KERNEL, 0x10, 0x20], [KERNEL + 1, 0xC2]], addresses(deferred_recording()))

    def test_deferred_chain_can_stay_apart(self):
        printed = lines(deferred_recording(), "-F", "ip,sym", "--no-merge-callchains")
        self.assertIn("c1 (cookie)", printed)
        self.assertEqual(
            ["DEFERRED CALLCHAIN [cookie: c1]", "10 [unknown]", "20 [unknown]", ""], printed[-4:]
        )

    def test_lbr_is_stitched_only_on_request(self):
        recording = last_calls((9, [IN_USER, 9], 2, [3, 2, 1]), (9, [IN_USER, 9], 0, [5, 4, 3, 2]))
        self.assertEqual([[9, 3, 2, 1], [9, 5, 4, 3, 2]], addresses(recording))
        self.assertEqual([[9, 3, 2, 1], [9, 5, 4, 3, 2, 1]], addresses(recording, "--stitch-lbr"))

    @support.perf_differs("it repeats the kernel's address")
    def test_lbr_chain_goes_from_the_kernel_to_the_users_address(self):
        recording = last_calls((KERNEL, [IN_KERNEL, KERNEL, IN_USER, 9], 0, [1]))
        self.assertEqual([[KERNEL, 9, 1]], addresses(recording))


class Order(unittest.TestCase):
    """Workers read the samples themselves, unless a line depends on earlier ones, as with --reltime."""

    WAYS = (["-j1"], ["-j3"], ["-j3", "--reltime"])

    def check(self, count, turn, padding):
        """Two CPUs take turns of so many samples. The thread has a new name after every 500."""
        recording = Recording()
        event = recording.event("cpu-clock", data.RAW)
        for start in range(0, count, 1000):
            for serial in sorted(range(start, start + 1000), key=lambda serial: serial // turn % 2):
                recording.time = 2 * 10**9 + 2 * serial
                if serial % 500 == 0:
                    recording.side_band(3, recording.pack("II8s", data.PID, data.PID, b"n%d" % serial))
                    recording.time -= 999
                recording.sample(event, serial + 1, recording.raw(bytes(padding)))
            recording.record(68, b"", 0)
        expected = [f"n{serial // 500 * 500} {serial + 1:x}" for serial in range(count)]
        for way in self.WAYS:
            self.assertEqual(expected, lines(recording, "-F", "comm,ip", *way), way)

    def test_short_samples_of_two_cpus(self):
        self.check(5000, 1, 0)

    def test_long_turns(self):
        self.check(5000, 250, 60)

    def test_samples_that_the_first_pass_hops_over(self):
        self.check(1000, 3, 6400)

    def test_a_damaged_sample_costs_no_other(self):
        recording = Recording()
        event = recording.event("cpu-clock", data.RAW)
        for serial in range(1, 200):
            recording.sample(event, serial, recording.pack("I", 500 if serial == 70 else 100) + bytes(100))
        for way in self.WAYS:
            result = support.ptscript("-i", recording.write(), "-F", "ip", *way)
            self.assertEqual(
                [f"{serial:x}" for serial in range(1, 200) if serial != 70], result.stdout.split()
            )
            self.assertEqual(1, result.returncode)
            self.assertIn(f"offset {256 + 48 + 69 * 144}: a record is left out", result.stderr)


class Options(unittest.TestCase):
    def test_a_list_with_bpf_output_adds_to_the_fields_only_as_a_fault(self):
        recording = Recording()
        recording.sample(recording.event("cpu-clock"), 5)
        self.assertEqual(["app"], lines(recording, "-F", "comm,bpf-output"))
        self.assertEqual(lines(recording), lines(recording, "-F", "comm,bpf-output", "--recovery=perf"))

    def test_cpus_cannot_be_chosen_if_none_were_recorded(self):
        result = support.ptscript("-i", deferred_recording().write(), "-C", "0")
        self.assertEqual((2, ""), (result.returncode, result.stdout))
        self.assertIn("--sample-cpu", result.stderr)

    def test_long_samples_are_whole_on_any_number_of_threads(self):
        recording = Recording()
        event = recording.event("cpu-clock", data.CALLCHAIN)
        # Rounds in which two CPUs take turns. With --tid, a page has samples from more buffers than it may hold.
        for start in range(0, 1800, 200):
            for serial in (*range(start, start + 200, 2), *range(start + 1, start + 200, 2)):
                recording.time = 2 * 10**9 + serial
                chain = recording.chain(*[IN_USER] * 250, serial + 1)
                recording.sample(event, 0x1000, chain, tid=100 + (serial % 5 == 0))
            recording.record(68, b"", 0)
        for jobs in ("-j1", "-j3"):
            self.assertEqual([[n + 1] for n in range(1800)], addresses(recording, jobs))
            self.assertEqual([[n + 1] for n in range(0, 1800, 5)], addresses(recording, jobs, "--tid=101"))

    def test_what_cannot_be_done_is_refused(self):
        recording = deferred_recording().write()
        for option, cause in (
            ("--unwind-style=libunwind", "libunwind is not supported"),
            ("-F+access", "--bpf-object"),
            ("--btf=vmlinux", "--bpf-object"),
            ("-F+brcntr", "no branch counters"),
        ):
            result = support.ptscript("-i", recording, option)
            self.assertGreater(result.returncode, 1)
            self.assertIn(cause, result.stderr)
