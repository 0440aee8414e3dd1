"""What a user sees when a command line or its input is wrong, and how lines are spelled."""

import os
import unittest

from support import PTSCRIPT, output_of, ptscript, run, scenario, scratch

CALL = """
    record perf-version={version}
    code app
    main:   call _ZN4work7descendEi
            syscall
    _ZN4work7descendEi: ret
    end
    exec {comm}
    psb+; mode.exec 64; tip.pge main; tnt t; tip.pgd
"""


def call(version="6.12.0", comm="app"):
    return scenario(CALL.format(version=version, comm=comm))


def lines(recording, *options):
    return output_of(PTSCRIPT, "-i", recording, "--symfs", recording.parent, *options).splitlines()


class Mistakes(unittest.TestCase):
    def check(self, arguments, message):
        result = ptscript(*arguments, cwd=scratch())
        self.assertEqual((2, ""), (result.returncode, result.stdout))
        self.assertRegex(result.stderr, rf"\Aptscript: [^\n]*{message}[^\n]*\n\Z")

    def test_the_input_is_perf_data_by_default(self):
        self.check([], "perf.data: No such file")

    def test_an_empty_pipe_does_not_take_its_place(self):
        reader, writer = os.pipe()
        os.close(writer)
        result = ptscript("--itrace=b", cwd=call().parent, stdin=reader)
        os.close(reader)
        self.assertIn("branches", result.stdout)

    def test_a_file_that_is_no_recording(self):
        self.check(["-i", __file__], "test_command_line.py is no")

    def test_a_mistyped_option_gets_a_suggestion(self):
        self.check(["--call-trase"], "did you mean 'call-trace'")

    def test_a_mistyped_command_gets_a_suggestion(self):
        self.check(["cals", "main"], "did you mean 'calls'")

    def test_the_letters_of_itrace_need_an_equals_sign(self):
        self.check(["--itrace", "be"], "as in --itrace=be")

    def test_help_is_a_command_too(self):
        self.assertEqual(output_of(PTSCRIPT, "--help"), output_of(PTSCRIPT, "help"))
        self.assertEqual(output_of(PTSCRIPT, "diff", "--help"), output_of(PTSCRIPT, "help", "diff"))

    def test_a_mistyped_field_gets_a_suggestion(self):
        self.check(["-F", "+Flags"], "did you mean 'flags'")

    def test_bad_values_are_named(self):
        for option, message in {
            "--itrace=bk": "no letter 'k'",
            "--itrace=i100x": "needs a unit",
            "--itrace=g0": "from 1 to 1024",
            "-Fip,+sym": "mixes",
            "-Fip,symoff": "symoff without sym",
            "--compat=new": "version of perf",
            "--time=2,1": "ends before it begins",
            "--cpu=3-1": "bad CPU list",
            "--pid=4294967396": "list of numbers",
            "-j0": "from 1 to",
        }.items():
            with self.subTest(option):
                self.check(["-i", call(), option], message)

    def test_a_missing_binary_gets_one_note(self):
        result = ptscript("-i", call(), "--itrace=be", "--symfs", scratch())
        self.assertEqual(0, result.returncode)
        self.assertRegex(result.stderr, r"\Aptscript: cannot find /app .*--symfs[^\n]*\n\Z")


class Writes(unittest.TestCase):
    def test_a_full_disk_is_an_error_in_every_command(self):
        for command in ("--itrace=b", "-D", "info", "profile", "timeline", "baseline", "calls main"):
            with self.subTest(command), open("/dev/full", "w") as full:
                result = ptscript(*command.split(), "-i", call(), "--symfs", call().parent, stdout=full)
                self.assertEqual(2, result.returncode)
                self.assertIn("No space left", result.stderr)

    def test_the_copy_of_a_pipe_does_not_stand_in_for_a_closed_output(self):
        result = run("sh", "-c", 'cat "$1" | "$0" --itrace=b -i - >&-', PTSCRIPT, call())
        self.assertEqual(2, result.returncode)
        self.assertIn("cannot write the output", result.stderr)

    def test_a_link_that_came_with_the_recording_is_not_followed(self):
        folder = scratch()
        (folder / "intel_pt.log").symlink_to("precious")
        (folder / "precious").write_text("kept")
        result = ptscript("-i", call(), "--itrace=bd", cwd=folder)
        self.assertEqual((2, "kept"), (result.returncode, (folder / "precious").read_text()))
        self.assertIn("it is a symbolic link", result.stderr)


class Dialects(unittest.TestCase):
    def spelling(self, version, *options):
        start, called = lines(call(version), "--itrace=b", "-F", "tid,flags,addr,sym", *options)[:2]
        return start.partition("=>")[0].rstrip(), called.split()[-1]

    def test_lines_are_spelled_as_by_the_recorder(self):
        self.assertEqual(("  100   tr strt", "work::descend"), self.spelling("6.1.140"))
        self.assertEqual(("    100   tr strt", "work::descend(int)"), self.spelling("6.12.0"))
        self.assertEqual(("    100   tr strt jmp", "work::descend(int)"), self.spelling("7.3.rc1"))

    def test_a_recording_without_a_version_gets_6_12(self):
        self.assertEqual(self.spelling("6.12.0"), self.spelling(""))

    def test_compat_overrides_the_recorder(self):
        self.assertEqual(self.spelling("6.1.140"), self.spelling("7.3.rc1", "--compat=6.1"))


class Text(unittest.TestCase):
    def test_a_comm_cannot_drive_the_terminal(self):
        self.assertEqual(r"a\x1b[2J", lines(call(comm="a\x1b[2J"), "--itrace=b", "-F", "comm")[0].strip())

    def test_a_list_in_a_file_reads_the_same_however_it_was_saved(self):
        names = scratch() / "names"
        names.write_bytes(b"\xef\xbb\xbfmain\r\n\r\n")
        expected = lines(call(), "--itrace=b", "-S", "main")
        self.assertEqual(2, len(expected))
        self.assertEqual(expected, lines(call(), "--itrace=b", "-S", f"file://{names}"))
