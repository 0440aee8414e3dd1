#!/usr/bin/env python3
"""Makes the seeds of each target, and the targets' fixed files. Most seeds are what the tests made."""

import argparse
import hashlib
import re
import shutil
import struct
import subprocess
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CUT = b"<cut>"
LARGEST = 24 << 10

# The walk target fills the runs of 0xa5 with its own code and packets.
ROOM = "".join(f"{name}: .fill 64, 1, 0xa5\n" for name in ("first", "second", "longjmp", "last"))
KERNEL_ROOM = "".join(
    f"{name}: .fill 64, 1, 0xa5\n" for name in ("entry", "__switch_to", "__x86_return_thunk")
)
PACKETS = "raw " + "a5" * 1024
WALK_SETUPS = {
    "cpus": f"""record cyc ptw pwr_evt event cpus=2
        event loads pebs fields=period,addr,weight,iregs,brstack,data_src,transaction,callchain iregs=0x103
        code app\n{ROOM}end
        exec app; fork 100/101; {PACKETS}; wait 2000; switch 100/101; wait 2000; mmap app at=0x401040""",
    "thread": f"record per-thread noretcomp\ncode app\n{ROOM}end\nfilter first last\nexec app; {PACKETS}",
    "untimed": f"record per-thread tsc=0 mtc=0\ncode app bits=32\n{ROOM}end\nexec app; {PACKETS}",
    "kernel": f"""record kernel switches=cpu-wide
        code vmlinux\n{KERNEL_ROOM}end
        code app\n{ROOM}end
        exec app; fork 101; {PACKETS}; wait 2000; switch 101; text-poke entry new=90""",
}

APP = """
    record cyc ptw
    code app
    main:   call leaf
            call leaf
            syscall
    leaf:   jz .out
            nop
    .out:   ret
    end
    exec app
    psb+; mode.exec 64; tip.pge main; cyc 9; tnt nt; ptw 1; cyc 90; psb+ main+5; tnt tt; ptw 2; tip.pgd
"""

LIBRARY = """
    #include <sys/sdt.h>
    extern "C" int puts(const char*), rand();
    static int plain() { return 1; }
    extern "C" void* choose() { return (void*)plain; }
    static int chosen() __attribute__((ifunc("choose")));
    namespace work {
    inline int inner(int n) { STAP_PROBE1(work, inner, n); return puts("") + chosen(); }
    int outer(int n) {
      alignas(64) volatile char room[n];
      try { return inner(room[0]); } catch (int) { return rand(); }
    }
    }
"""
LINKS = (
    "-g",
    "-g -gdwarf-4 -gz -fcf-protection -Wl,-z,ibtplt,-z,now",
    "-s -fno-plt",
    "-m32 -idirafter /usr/include/x86_64-linux-gnu",
    "-fuse-ld=gold",
    "-fuse-ld=lld",
    "-fuse-ld=lld -Wl,-z,retpolineplt",
    "-fuse-ld=mold -s",
)

# For the fields of the tests' tracepoint.
PRINT_FORMATS = (
    b'"%*d %.*s %lu", REC->count, -1, 2, __get_str(name), REC->where / (REC->count % 2) * sizeof(long)',
    b'"%s %s", __print_hex(__get_dynamic_array(name), __get_dynamic_array_len(name)), __get_bitmask(name)',
    b'"%s %d", __print_array((REC)->where, REC->count, 4), !REC->count ? ~1 : ((u8 *)REC->where)[REC->count]',
    b'"%s" "%s", __print_symbolic(REC->count, { 1 << 2, "a" }, { -1, ((void *)0) }), __get_cpumask(name)',
    b'"%pS %pI4 %pM %pISpc %*ph", REC->where, REC->count, REC->where, __get_sockaddr(name), 2, REC->name',
    b'"%d %s", __builtin_expect((REC->count >= 1 && other(2)), 0), __print_flags(1, "|", { A | 2, "b" })',
)


def call(*command: object, text: str = "") -> bytes:
    return subprocess.check_output([str(word) for word in command], input=text.encode())


def any_choices(data: bytes, count: int = 1) -> bytes:
    """They are the same for the same data, so that a run of the seeds can be repeated."""
    return zlib.crc32(data).to_bytes(4, "little")[:count]


def sections_of(elf: bytes) -> dict[bytes, tuple[int, bytes]]:
    """The address and the bytes of each section of a little-endian file."""
    wide = elf[4] == 2
    table, size, count, names = struct.unpack_from("<40xQ10xHHH" if wide else "<32xI10xHHH", elf)
    rows = [
        struct.unpack_from("<I12xQQQ" if wide else "<I8xIII", elf, table + size * i) for i in range(count)
    ]
    return {
        elf[rows[names][2] + name :].partition(b"\0")[0]: (address, elf[at : at + length])
        for name, address, at, length in rows
    }


class Seeds:
    """A method for each target."""

    def __init__(self, build: Path, kept: Path, fixed: Path) -> None:
        self.ptscript, self.ptsim, self.fixed = build / "cmd/ptscript", build / "tests/sim/ptsim", fixed
        paths = (path for path in kept.rglob("*") if path.is_file() and path.stat().st_size <= LARGEST)
        self.kept = {path: path.read_bytes() for path in sorted(paths)}
        self.simulate(APP, fixed)
        for name, scenario in WALK_SETUPS.items():
            self.simulate(scenario, fixed / name)
        (fixed / "app.baseline").write_bytes(self.take_baseline(fixed))
        self.libraries = [self.link(flags) for flags in LINKS]

    def simulate(self, scenario: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "scenario").write_text(scenario)
        call(self.ptsim, "scenario", folder / "scenario", folder)

    def take_baseline(self, folder: Path) -> bytes:
        return call(self.ptscript, "baseline", "--level=calls", "--symfs", folder, folder / "perf.data")

    def link(self, flags: str) -> bytes:
        small = "-O2 -shared -fPIC -nostdlib -Wl,-z,norelro,-soname,work"
        call("c++", "-xc++", "-", "-o", self.fixed / "library", *f"{small} {flags}".split(), text=LIBRARY)
        return (self.fixed / "library").read_bytes()

    def starting(self, *magics: bytes) -> list[bytes]:
        return sorted({data for data in self.kept.values() if data.startswith(magics)})

    def recording(self) -> Iterator[bytes]:
        for data in self.starting(b"PERFILE2", b"2ELIFREP"):
            choices = [any_choices(data)] if b"intel_pt" in data else [bytes([n]) for n in range(8)]
            yield from (choice + data for choice in choices)
        for index, way in enumerate(("format=pipe", "zstd=1", "zstd=2", "switches=sched", "buildid-mmap")):
            self.simulate(APP.replace("cyc ptw", f"cyc ptw {way}"), self.fixed / "way")
            yield bytes([index]) + (self.fixed / "way/perf.data").read_bytes()

    def tracepoint(self) -> Iterator[bytes]:
        for data in self.starting(b"PERFILE2"):
            if found := re.search(rb"name: \w+\nID: [^\0]*", data):
                head = found[0].partition(b"print fmt: ")[0] + b"print fmt: "
                raw = struct.pack("<HHiiIQ", 7, 0, 1, 3, 3 << 16 | 24, 5) + b"ab\0"
                yield from (
                    b"\0" + text + CUT + raw for text in (found[0], *map(head.__add__, PRINT_FORMATS))
                )

    def walk(self) -> Iterator[bytes]:
        for path, data in self.kept.items():
            app = self.kept.get(path.with_name("app"), b"")
            if app.startswith(b"\x7fELF") and (auxtrace := re.search(rb"(?s)G\0{5}0\0(.{8}).{32}", data)):
                packets = data[auxtrace.end() :][: int.from_bytes(auxtrace[1], "little")]
                for choices in (bytes(2), any_choices(packets, 2)):
                    yield choices + sections_of(app)[b".text"][1][:256] + CUT + packets[:1024]

    def elf(self) -> Iterator[bytes]:
        yield from (b"\0" + library for library in self.libraries)
        for path, data in self.kept.items():
            if path.name == "vmlinux" or path.suffix == ".ko":
                yield (b"\1" if path.name == "vmlinux" else b"\2") + data

    def dwo(self) -> Iterator[bytes]:
        for compiler in ("g++ -gdwarf-4", "g++ -gdwarf-5", "clang++-22 -gdwarf-5"):
            command = f"{compiler} -gsplit-dwarf -O2 -fPIC -ffunction-sections -c -xc++ - -o unit.o"
            call("env", "-C", self.fixed, *command.split(), text=LIBRARY)
            call(
                "c++",
                "-shared",
                "-nostdlib",
                "-Wl,-z,norelro",
                self.fixed / "unit.o",
                "-o",
                self.fixed / "split",
            )
            yield CUT.join((self.fixed / name).read_bytes() for name in ("split", "unit.dwo"))

    def frames(self) -> Iterator[bytes]:
        for elf in self.libraries + self.starting(b"\x7fELF\2\1"):
            sections = sections_of(elf)
            parts = [
                sections.get(name, (0, b"")) for name in (b".eh_frame", b".eh_frame_hdr", b".debug_frame")
            ]
            if any(data for _, data in parts):
                starts = [
                    address + offset
                    for address, code in (sections.get(name, (0, b"")) for name in (b".plt", b".text"))
                    for offset in range(0, len(code), 4 + len(code) // 16)
                ]
                processor = {3: 1, 183: 2}.get(elf[18], 0)
                tables = (struct.pack("<I", address % 2**32) + data for address, data in parts)
                yield bytes([processor]) + CUT.join([*tables, struct.pack(f"<{len(starts)}Q", *starts)])

    def btf(self) -> Iterator[bytes]:
        objects = []
        for path, data in self.kept.items():
            if data.startswith(b"\x7fELF") and b".BTF" in data:
                objects.append(call("llvm-objcopy-22", "--strip-debug", path, "-"))
        return (one + CUT + sections_of(other)[b".BTF"][1] for one in objects for other in objects)

    def jitdump(self) -> Iterator[bytes]:
        lines = struct.pack("<3Q2I", 0x7000, 1, 0x7000, 3, 0) + b"a.js\0"
        load = struct.pack("<2I4Q", 1, 1, 0x7000, 0x7000, 1, 5) + b"_Z1fv\0\xc3"
        move = struct.pack("<2I5Q", 1, 1, 0x8000, 0x7000, 0x8000, 1, 5)
        dump = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
        for kind, body in ((2, lines), (0, load), (1, move)):
            dump += struct.pack("<2IQ", kind, 16 + len(body), 9) + body
        perf_map = b"\xef\xbb\xbf7000 7 JS:first one\r\n\n0x7003 1 _ZN4work5outerEi\n7003 0 Ljava/A;run(I)V\n"
        kallsyms = b"ffffffff81000000 T _text\nffffffff81000000 W alias\nffffffffc0000000 t probe\t[module]\n"
        yield CUT.join((dump, perf_map, kallsyms))

    def baseline(self) -> Iterator[bytes]:
        texts = [data for data in self.starting(b"ptscript baseline") if len(data) < 4000]
        texts.append((self.fixed / "app.baseline").read_bytes())
        for index, text in enumerate(texts):
            yield bytes([index % 3]) + text + CUT + texts[index - 1]
        yield b"\0" + texts[-1] + CUT + (self.fixed / "perf.data").read_bytes()

    def options(self) -> Iterator[bytes]:
        sources = [*ROOT.glob("man/*.md"), *ROOT.glob("tests/cli/*.py")]
        text = b"".join(path.read_bytes() for path in sources).replace(b'", "', b" ")
        text = re.sub(rb"-F ?", b"--fields=", text)
        for name, value in set(re.findall(rb"(--[a-z-]+)[= ]([^\s\"`]+)", text)):
            yield from (choice + name + b"=" + value for choice in (b"\0", any_choices(value)))
        yield from (b"\1--call=leaf:1\n--explain", b"\3--min-duration=2.5ns", b"\5--threshold=leaf=0.5%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="with ptscript and the simulator")
    parser.add_argument("kept", type=Path, help="what the tests left in PTSCRIPT_KEEP")
    parser.add_argument("folder", type=Path, help="to write fixed/ and seeds/TARGET/ in")
    parser.add_argument("targets", nargs="+")
    options = parser.parse_args()
    seeds = Seeds(options.build, options.kept, options.folder / "fixed")
    for target in options.targets:
        folder = options.folder / "seeds" / target
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make: Callable[[], Iterator[bytes]] = getattr(seeds, target)
        for seed in make():
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        if not any(folder.iterdir()):
            parser.error(f"the tests left no seed for {target}")


if __name__ == "__main__":
    main()
