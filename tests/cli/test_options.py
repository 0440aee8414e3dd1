"""The command line: perf's forms of it, and that none of perf's options goes unheard."""

import re
import shlex
import shutil
import unittest

import support
from support import PerfAgrees, ptscript, run, scenario, scratch, script
from test_dlfilter import CALL

# Every option of `perf script -h` in perf 7.3, with a value that will do.
WORKS = shlex.split("""
    --comms=app --cpu=0 --debug-mode --dump-raw-trace --fields=ip --force --hide-call-graph --input={recording}
    --show-info --vmlinux=vmlinux --Latency --symbols=main --verbose --addr-range=4 --call-ret-trace --call-trace
    --deltatime --demangle --demangle-kernel --dlarg=x --dlfilter=libm.so.6 --dsos=app --dump-unsorted-raw-trace
    --full-source-path --graph-function=leaf --header --header-only --inline --insn-trace --itrace
    --kallsyms=/dev/null --list-dlfilters --max-blocks=1 --max-stack=1 --merge-callchains --ns --per-event-dump
    --pid=100 --reltime --show-bpf-events --show-cgroup-events --show-kernel-path --show-lost-events
    --show-mmap-events --show-namespace-events --show-on-off-events --show-round-events --show-switch-events
    --show-task-events --show-text-poke-events --stitch-lbr --stop-bt=main --switch-off=dummy:u --switch-on=dummy:u
    --symfs=. --tid=100 --time=1,2 --unwind-style=libdw --xed
    """)
IDLE = ["--all-cpus", "--addr2line=addr2line"]
REFUSED = shlex.split("""
    --gen-script=python --list --script=x.py --guest-code --guestkallsyms=x --guestmodules=x --guestmount=x
    --guestvmlinux=x
    """)


def name_of(option):
    return option.partition("=")[0]


def own_copy(text=CALL):
    return shutil.copytree(scenario(text).parent, scratch() / "copy") / "perf.data"


def decode(*arguments):
    recording = scenario(CALL)
    return script(recording, "--symfs", recording.parent, *arguments)


class EveryOption(unittest.TestCase):
    def try_option(self, option):
        recording = own_copy()
        return ptscript("--no-itrace", option.format(recording=recording), cwd=recording.parent)

    def test_those_that_work_are_taken(self):
        for option in WORKS:
            with self.subTest(option):
                result = self.try_option(option)
                self.assertEqual(result.returncode, 0, result.stderr)

    def test_those_without_an_effect_say_so(self):
        for option in IDLE:
            result = self.try_option(option)
            self.assertEqual(result.returncode, 0)
            self.assertIn(f"{name_of(option)} has no effect: ", result.stderr)

    def test_the_others_are_refused_by_name(self):
        for option in REFUSED:
            result = self.try_option(option)
            self.assertEqual((result.returncode, result.stdout), (2, ""))
            self.assertIn(f"{name_of(option)} is not supported: ", result.stderr)

    def test_each_no_form_is_taken_or_refused_by_name(self):
        for option in WORKS + IDLE + REFUSED:
            with self.subTest(option):
                negated = name_of(option).replace("--", "--no-")
                result = self.try_option(negated)
                self.assertTrue(
                    result.returncode == 0 or f"{negated} is not supported" in result.stderr, result.stderr
                )

    def test_a_pipe_on_standard_input_needs_no_option(self):
        recording = scenario(CALL.replace("record", "record format=pipe"))
        arguments = ["--symfs", recording.parent, "--itrace=b", "-Fip,sym", "-Sleaf"]
        printed = support.output_of(
            support.PTSCRIPT, *arguments, input=recording.read_bytes(), encoding=None, errors=None
        )
        self.assertEqual(printed.split(), [b"40100b", b"leaf"])

    def test_mistakes_are_named(self):
        for arguments, message in (
            ("--itarce=b", "did you mean 'itrace'"),
            ("--show", "could be any of"),
            ("--time", "--time needs a value"),
            ("-S", "--symbols needs a value"),
            ("--ns=1", "--ns takes no value"),
            ("-Z", "there is no option -Z"),
        ):
            result = ptscript(arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn(message, result.stderr)


class PerfsForms(PerfAgrees):
    def test_the_lists_above_hold_every_option_of_perf(self):
        perf = support.REFERENCE or shutil.which("perf")
        if perf is None:
            self.skipTest("perf is not installed")
        result = run(perf, "script", "-h")
        listed = re.findall(r"^    (?:(-\w), |    )(--[\w-]+)", result.stdout + result.stderr, re.MULTILINE)
        self.assertGreater(len(listed), 60)
        self.assertEqual({name for _, name in listed} - set(map(name_of, WORKS + IDLE + REFUSED)), set())
        for letter in filter(None, (letter for letter, _ in listed)):
            self.assertNotIn("there is no option", ptscript(letter, "-h").stderr)

    def test_ways_to_give_a_value(self):
        expected = decode("--itrace=b", "--fields=ip,sym", "--symbols=leaf")
        self.assertEqual(expected.split(), ["40100b", "leaf"])
        for line in (
            "-Fip,sym -Sleaf",
            "-F ip,sym -S leaf",
            "--fie ip,sym --symb leaf",
            "-GFip,sym -fS leaf",
        ):
            self.assertEqual(decode("--itrace=b", *line.split()), expected)

    def test_a_value_may_begin_with_a_dash(self):
        expected = decode("--itrace=b", "--fields=-period,-cpu")
        self.assertNotIn("[000]", expected)
        for line in ("-F -period,-cpu", "-F-period -F -cpu", "--fields -cpu,-period"):
            self.assertEqual(decode("--itrace=b", *line.split()), expected)

    def test_no_forms_undo_their_switches(self):
        usual = decode("--itrace=i1ig")
        for name in (
            "ns",
            "Latency",
            "header",
            "show-task-events",
            "reltime",
            "debug-mode",
        ):
            with self.subTest(name):
                self.assertNotEqual(decode("--itrace=i1ig", f"--{name}"), usual)
                self.assertEqual(decode("--itrace=i1ig", f"--{name}", f"--no-{name}"), usual)

    def test_debug_mode_counts_samples_out_of_order(self):
        recording = scenario("""
            event loads:upp pebs
            code app
            main:   jmp *%rax
            end
            exec app
            psb+ main
            bbp 4; bip 1 1; bip 2 1_000_002_000; bep ip; fup main
            bbp 4; bip 1 1; bip 2 1_000_001_000; bep ip; fup main
            tip.pgd
            """)
        program = [support.REFERENCE, "script"] if support.REFERENCE else [support.PTSCRIPT]
        result = run(*program, "-i", recording, "--symfs", recording.parent, "--itrace=o", "-d")
        self.assertEqual(result.stdout, "")
        self.assertIn("Samples misordered, previous: 1000002000 this: 1000001000\n", result.stderr)
        self.assertIn("Misordered timestamps: 1\n", result.stderr)


class FilePerEvent(unittest.TestCase):
    def test_each_event_gets_its_own_lines(self):
        folder = own_copy().parent
        result = ptscript("--symfs=.", "--itrace=bw", "--compat=7.3", "--per-event-dump", cwd=folder)
        lines = decode("--itrace=bw").splitlines(keepends=True)
        for event, count in (("branches:u", 3), ("ptwrite", 1)):
            name = f"perf.data.{event}.dump"
            self.assertEqual(
                (folder / name).read_text(), "".join(line for line in lines if f" {event}:" in line)
            )
            self.assertIn(f"[ perf script: Wrote 0.000 MB {name} ({count} samples) ]\n", result.stdout)
        self.assertEqual([path.read_text() for path in folder.glob("perf.data.intel_pt_*_u.dump")], [""])

    def test_a_full_disk_is_an_error(self):
        folder = own_copy().parent
        (folder / "perf.data.ptwrite.dump").symlink_to("/dev/full")
        result = ptscript("--symfs=.", "--itrace=w", "--per-event-dump", cwd=folder)
        self.assertEqual(result.returncode, 2)
        self.assertIn("cannot write perf.data.ptwrite.dump", result.stderr)


class DecodeLog(unittest.TestCase):
    def kinds(self, text):
        return {line.split()[0] for line in text.splitlines()}

    def test_it_goes_to_a_file_and_leaves_the_lines_alone(self):
        folder = own_copy().parent
        self.assertEqual(script("perf.data", "--symfs=.", "--itrace=bd", cwd=folder), decode("--itrace=b"))
        log = (folder / "intel_pt.log").read_text()
        self.assertRegex(
            log,
            r"(?s)record time \d+ PERF_RECORD_COMM.*\npacket 0 00000000 PSB\n.*PTWRITE 0x1234 .*TNT T \(1\)"
            r".*401000 main\+0x0 => 401007 leaf\+0x0 \[call\]\n.*\[return\]",
        )
        self.assertIn("\nevent  0 ptwrite\n", log)
        self.assertEqual(decode("--itrace=d+o"), log)

    def test_records_follow_the_flags_and_the_time(self):
        self.assertEqual(self.kinds(decode("--itrace=d+o-a")), {"packet", "step", "event"})
        self.assertNotIn("COMM", decode("--itrace=d+o", "--time=1.0000005,2"))
        self.assertIn("COMM", decode("--itrace=d+o+a", "--time=1.0000005,2"))

    def test_only_errors_and_what_led_to_them(self):
        self.assertEqual(decode("--itrace=d+o+e"), "")
        rounds = "tnt tttttt; " * 200
        recording = scenario(f"code app\nmain: jz main\nsyscall\nend\nexec app\npsb+ main; {rounds} ovf")
        log = script(recording, "--symfs", recording.parent, "--itrace=d+o+e")
        self.assertRegex(log.splitlines()[-1], "^error .*Overflow packet")
        self.assertEqual(self.kinds(log), {"step", "error"})
        self.assertAlmostEqual(len(log), 16 << 10, delta=300)


class Help(unittest.TestCase):
    def test_it_fits_one_screen_and_names_every_command(self):
        lines = ptscript("--help").stdout.splitlines()
        self.assertLessEqual(len(lines), 23)
        self.assertLessEqual(max(map(len, lines)), 80)
        commands = [line.split("\t") for line in ptscript("--complete", "", "").stdout.splitlines()]
        self.assertIn("info", dict(commands))
        for name, summary in commands:
            self.assertTrue(summary, name)
            self.assertIn(f"  {name:10}{summary}", lines)
            self.assertIn("usage: ptscript", ptscript(name, "--help").stdout)


class Completion(unittest.TestCase):
    CASES = (
        ("ptscript arc", "archive"),
        ("ptscript --dlf", "--dlfilter"),
        ("ptscript info --prob", "--probes"),
        ("ptscript -F ip,calli", "ip,callindent"),
        ("ptscript script -F+ip,-peri", "-F+ip,-period"),
        ("ptscript --fields=hw:fla", "--fields=hw:flags"),
        ("ptscript --insn-trace=d", "--insn-trace=disasm"),
    )

    def setUp(self):
        self.env = support.ENVIRONMENT | {"PATH": f"{support.PTSCRIPT.parent}:{support.ENVIRONMENT['PATH']}"}

    def bash(self, line):
        """Each word that the last one may become."""
        last = line.split(" ")[-1]
        part = re.split("[=:]", last)[-1]
        ask = 'source "$1"; COMP_LINE=$2 COMP_POINT=${#2}; _ptscript ptscript "$3"; echo "${COMPREPLY[@]}"'
        replies = support.output_of(
            "bash", "-c", ask, "-", support.ROOT / "cmd/completions/ptscript.bash", line, part, env=self.env
        )
        return [last.removesuffix(part) + reply for reply in replies.split()]

    def test_bash(self):
        for line, word in self.CASES:
            self.assertEqual(self.bash(line), [word])
        self.assertLessEqual(
            {"--itrace=be", "--itrace=bg", "--itrace=bq"}, set(self.bash("ptscript --itrace=b"))
        )
        self.assertEqual(self.bash("ptscript -i "), [])

    @unittest.skipUnless(shutil.which("zsh"), "zsh is not installed")
    def test_zsh(self):
        # Completion runs only in a shell that has a terminal.
        session = """
            zmodload zsh/zpty
            zpty shell zsh -f -i
            zpty -w shell "fpath=($1 \\$fpath); autoload compinit; compinit -u -D"
            zpty -w shell 'show() { print -r "<""$BUFFER>"; BUFFER= }; zle -N show; bindkey ^T show; echo re""ady'
            zpty -r shell text '*ready*'
            for line in "$@[2,-1]"; do
              zpty -wn shell "$line"$'\\t\\C-T'
              zpty -r shell text '*<*>*'
              print -r -- "${${text##*<}%%>*}"
            done
            """
        lines = [line for line, _ in self.CASES]
        printed = support.output_of(
            "zsh", "-fc", session, "-", support.ROOT / "cmd/completions", *lines, env=self.env, timeout=60
        )
        self.assertEqual(
            [line.split()[-1] for line in printed.splitlines()], [word for _, word in self.CASES]
        )
