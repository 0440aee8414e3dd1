// Code that no mapped file holds as it ran: the kernel, its modules, and what JIT compilers write.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "workshop.h"

namespace ptscript::binary::testing {
namespace {

using Catch::Contains;

constexpr uint64_t kText = 0xffffffff9a000000;  // where the kernel ran
constexpr uint64_t kModule = 0xffffffffc0000000;
const std::string kKernelId = "cc11223344556677889900112233445566778899";

const Image& place_kernel(Library& library, const std::string& id = kKernelId) {
  const Placement placement = library.place(Mapping{.path = "[kernel.kallsyms]_text",
                                                    .build_id = build_id(id),
                                                    .kernel = true,
                                                    .start = kText,
                                                    .pgoff = kText});
  REQUIRE(placement.offset == kText);
  return *placement.image;
}

const Image& place_module(Library& library, std::string_view path, uint64_t start = kModule) {
  return *library.place(Mapping{.path = std::string(path), .kernel = true, .start = start, .length = 4096})
              .image;
}

void build_vmlinux(const Workshop& shop) {
  shop.write("kernel.s", ".globl _text; _text: nop\n.type schedule, @function; schedule: mov $1, %al\n");
  shop.run(
      "as -g kernel.s -o kernel.o; ld -Ttext=0xffffffff81000000 -e _text kernel.o -o vmlinux --build-id=0x" +
      kKernelId);
}

// What `perf record --kcore` would copy, had the kernel run at `text`.
void build_kcore_dir(const Workshop& shop, const std::string& folder, uint64_t text = kText) {
  shop.write(folder + "/kallsyms",
             fmt::format("\xef\xbb\xbf{:x} T _text\r\n\r\n{:x} t schedule\r\n{:x} r constant\n{:x} T last\n"
                         "{:x} t play\t[snd_pcm]\n",
                         text, text + 1, text + 2, text + 16, kModule));
  shop.write(folder + "/modules", fmt::format("snd_pcm 4096 1 snd, Live {:#x} (E)\n", kModule));
  shop.write("core.s", ".text; nop; mov $2, %al; .section .module, \"ax\"; mov $3, %al\n");
  shop.run(fmt::format(
      "as core.s -o core.o; ld -s -Ttext={:#x} --section-start=.module={:#x} core.o -o '{}/kcore'", text,
      kModule, folder));
}

TEST_CASE("vmlinux is moved to where the kernel ran") {
  const Workshop shop;
  build_vmlinux(shop);
  Library library(GENERATE(true, false) ? Options{.vmlinux = shop.path("vmlinux")}
                                        : Options{.symfs = shop.path("")});
  const Image& kernel = place_kernel(library);
  CHECK(kernel.name() == "[kernel.kallsyms]");
  CHECK(kernel.long_name() == shop.path("vmlinux"));
  CHECK(place_name(kernel, kText + 2) == "schedule+1");
  CHECK(code_at(kernel, kText + 1, 8) == "b001");
  CHECK(kernel.address_of(kText) == 0xffffffff81000000);
  CHECK(shop.read("vmlinux").at(kernel.file_offset(kText + 1)) == '\xb0');
  CHECK(kernel.line_at(kText + 1)->line == 2);
}

TEST_CASE("Another kernel is not used") {
  const Workshop shop;
  build_vmlinux(shop);
  const std::string other = "dd" + kKernelId.substr(2);
  Library library({.vmlinux = shop.path("vmlinux")});
  const Image& kernel = place_kernel(library, other);
  const std::string notes = shop.notes([&] {
    CHECK(kernel.symbols().empty());  // nor those of the running kernel
    CHECK(code_at(kernel, kText, 1).empty());
  });
  CHECK(line_count(notes) == 1);
  CHECK_THAT(notes, Contains(kKernelId) && Contains(other));
}

TEST_CASE("A copied kcore holds the kernel and its modules") {
  const Workshop shop;
  Options options;
  SECTION("beside the recording") {
    build_kcore_dir(shop, "copy");
    options.kcore_dir = shop.path("copy");
  }
  SECTION("beside --kallsyms") {
    build_kcore_dir(shop, "copy");
    options.kallsyms = shop.path("copy/kallsyms");
  }
  SECTION("in perf's cache, among those of other boots") {
    build_kcore_dir(shop, ".debug/[kernel.kcore]/" + kKernelId + "/1", kText + 0x200000);
    build_kcore_dir(shop, ".debug/[kernel.kcore]/" + kKernelId + "/2");
  }
  SECTION("in an archive") {
    build_kcore_dir(shop, "copy");
    Library first({.kcore_dir = shop.path("copy")});
    for (const Provenance::Copy& copy : place_kernel(first).provenance().copies) {
      shop.run(fmt::format("install -D {} archive/{}", copy.from, copy.to));
    }
    options.symfs = shop.path("archive");
  }
  Library library(options);
  const Image& module = place_module(library, "/gone/snd-pcm.ko");
  const Image& kernel = place_kernel(library);
  CHECK(place_name(kernel, kText + 2) == "schedule+1");
  CHECK(code_at(kernel, kText + 1, 2) == "b002");
  CHECK(module.name() == "[kernel.kallsyms]");
  CHECK(place_name(module, kModule + 1) == "play+1");
  CHECK(code_at(module, kModule, 2) == "b003");
  CHECK_FALSE(place_module(library, "/gone/snd-pcm.ko", kModule + 1).has_code());
}

TEST_CASE("With vmlinux and a kcore, the code is the kcore's") {
  const Workshop shop;
  build_vmlinux(shop);
  build_kcore_dir(shop, "copy");
  Library library({.vmlinux = shop.path("vmlinux"), .kcore_dir = shop.path("copy")});
  CHECK(code_at(place_kernel(library), kText + 1, 2) == "b002");
  CHECK(place_kernel(library).line_at(kText + 1)->line == 2);
}

TEST_CASE("Another boot's kallsyms gives the kernel's names, and nothing else") {
  const Workshop shop;
  build_kcore_dir(shop, "copy", kText + 0x200000);
  Library library({.kcore_dir = shop.path("copy")});
  const Image& kernel = place_kernel(library);
  CHECK_THAT(shop.notes([&] { CHECK_FALSE(kernel.has_code()); }), Contains("another boot"));
  CHECK(place_name(kernel, kText + 2) == "schedule+1");
  CHECK(place_module(library, "[snd_pcm]").symbols().empty());
}

TEST_CASE("kallsyms alone names the kernel and its modules") {
  const Workshop shop;
  build_kcore_dir(shop, "copy");
  shop.run("rm copy/kcore");
  Library library({.kallsyms = shop.path("copy/kallsyms")});
  const Image& kernel = place_kernel(library);
  CHECK(place_name(kernel, kText + 17) == "last+1");
  CHECK(place_name(kernel, kText + 0x2000) == "[unknown]");
  CHECK_FALSE(kernel.is_object_file());
  const Image& module = place_module(library, "/gone/snd-pcm.ko.xz");
  CHECK(module.name() == "[snd_pcm]");
  CHECK(place_name(module, kModule + 1) == "play+1");
}

TEST_CASE("A module's file gives names, lines, and the code up to a relocation") {
  const auto [file, pack] =
      GENERATE(table<std::string, std::string>({{"a.ko", "true"},
                                                {"a.ko.xz", "xz"},
                                                {"a.ko.gz", "gzip"},
                                                {"a.ko.zst", "zstd"},
                                                {"a.ko.xz", "split -n 2 --filter='xz >>a.ko.xz'"},
                                                {"a.ko.gz", "split -n 2 --filter='gzip >>a.ko.gz'"}}));
  const Workshop shop;
  shop.write("a.s", R"(.text; .type play, @function; play: mov $4, %al
    call schedule; ret
    .section .init.text, "ax"; start: .skip 100
    .section .text.unlikely, "ax"; .balign 16; .type cold, @function
    cold: ret
  )");
  shop.run("as -g a.s -o a.ko; " + pack + " a.ko");
  Library library({});
  const Image& module = place_module(library, shop.path(file));
  CHECK(module.name() == "[a]");
  CHECK(place_name(module, kModule + 2) == "play+2");
  CHECK(place_name(module, kModule + 16) == "cold+0");
  CHECK(module.line_at(kModule + 2).value().line == 2);
  CHECK(module.line_at(kModule + 16).value().line == 5);
  CHECK_THAT(shop.notes([&] { CHECK(code_at(module, kModule, 8) == "b004e8"); }), Contains("--kcore"));
  CHECK(code_at(module, kModule + 7, 1) == "c3");
}

TEST_CASE("A module's symbols count from their section, whatever address the linker gave that") {
  const Workshop shop;
  shop.write("a.s", ".text; nop; .type play, @function; play: call schedule\n");
  shop.run("as -g a.s -o a.o; ld -r -Ttext=0x100 a.o -o a.ko");
  Library library({});
  const Image& module = place_module(library, shop.path("a.ko"));
  CHECK(place_name(module, kModule + 1) == "play+0");
  CHECK(module.line_at(kModule + 1).value().line == 1);
  shop.notes([&] { CHECK(code_at(module, kModule, 6) == "90e8"); });
}

TEST_CASE("A module's relocations are read if they are many, or compressed") {
  const Workshop shop;
  shop.write("a.s", ".text; nop; .rept 5000; call schedule; .endr\n");
  // As eu-elfcompress would, to the third section.
  shop.write("pack.py", R"(import struct, zlib
elf = bytearray(open("a.ko", "rb").read())
at = struct.unpack_from("Q", elf, 40)[0] + 2 * 64 + 8
flags, address, offset, size = struct.unpack_from("4Q", elf, at)
packed = struct.pack("3Q", 1, size, 8) + zlib.compress(elf[offset : offset + size])
elf[offset : offset + len(packed)] = packed
struct.pack_into("4Q", elf, at, flags | 0x800, address, offset, len(packed))
open("packed.ko", "wb").write(elf)
)");
  shop.run("as a.s -o a.ko; python3 pack.py; readelf -SW packed.ko | grep 'rela.text.* IC '");
  Library library({});
  const Image& module = place_module(library, shop.path(GENERATE("a.ko", "packed.ko")));
  shop.notes([&] {
    for (const uint64_t call : {0, 4095, 4096, 4999})
      CHECK(code_at(module, kModule + 1 + 5 * call, 5) == "e8");
  });
}

TEST_CASE("A named range has one symbol, and the code that it is given") {
  Library library({});
  const Placement program = library.place(NamedRange{"bpf_prog_1_count", kModule, 2, {0x90, 0xc3}});
  CHECK(program.image->name() == "bpf_prog_1_count");
  CHECK(place_name(*program.image, program.offset + 1) == "bpf_prog_1_count+1");
  CHECK(code_at(*program.image, program.offset + 1, 4) == "c3");
  CHECK_FALSE(library.place(NamedRange{"ftrace_trampoline", kModule, 2}).image->has_code());
}

TEST_CASE("Anonymous code takes its names from the process's perf map") {
  const std::string path =
      GENERATE("//anon", "[heap]", "[stack]", "/dev/zero (deleted)", "/SYSV0000 (deleted)");
  const Workshop shop;
  shop.write("tmp/perf-42.map", "7000 10 JS:*add file.js:1\r\n\r\n0x7020 0x8 f");
  Library library({.symfs = shop.path("")});
  const auto [image, offset] = library.place(Mapping{.path = path, .pid = 42, .start = 0x7000, .pgoff = 7});
  CHECK(image->name() == "/tmp/perf-42.map");
  CHECK(place_name(*image, offset + 1) == "JS:*add file.js:1+1");
  CHECK(place_name(*image, offset + 0x10) == "[unknown]");
  CHECK(place_name(*image, offset + 0x20) == "f+0");
  CHECK_FALSE(image->has_code());
  CHECK(library.place(Mapping{.path = path, .pid = 42, .executable = false}).image->name() == path);
}

TEST_CASE("A file as perf inject --jit writes it has lines, though its unit has no range") {
  const Workshop shop;
  shop.write("a.s", R"(
    .file 1 "spin.js"; .type spin, @function; spin: .loc 1 3; nop; .loc 1 4; ret
    .section .debug_abbrev; .byte 1, 0x11, 0, 0x10, 6, 0, 0, 0  # a unit with DW_AT_stmt_list alone
    .section .debug_info; .long 12; .short 2; .long 0; .byte 8, 1; .long 0
  )");
  shop.run("as a.s -o a.o; ld -shared a.o -o jitted-42-1.so");
  Library library({});
  const Image& image = shop.image(library, "jitted-42-1.so");
  CHECK(image.line_at(start_of(image, "spin") + 1).value().line == 4);
}

TEST_CASE("A jitdump gives each function's time, code, name and lines") {
  const Workshop shop;
  shop.write("dump.s", R"(
    .long 0x4a695444, 1, 40, 62, 0, 42; .quad 0, 0
    .macro record type, time; 1: .long \type, 2f - 1b; .quad \time; .endm
    record 2, 10; .quad 0x7000, 2
      .quad 0x7000; .long 5, 0; .asciz "a.js"
      .quad 0x7002; .long 6, 0; .asciz "\377"; 2:
    record 0, 10; .long 42, 42; .quad 0x7000, 0x7000, 3, 1; .asciz "first"; mov $1, %al; ret; 2:
    record 99, 15; .quad 0; 2:
    record 1, 20; .long 42, 42; .quad 0x9000, 0x7000, 0x9000, 3, 1; 2:
    record 0, 30; .long 42, 42; .quad 0x7000, 0x7000, 2, 2; .asciz "second"; mov $2, %al; 2:
    .long 0, 1000; .quad 40  # the compiler died here
  )");
  shop.run("as dump.s -o dump.o; objcopy -O binary -j .text dump.o jit-42.dump");
  Library library({});
  std::vector<JitFunction> functions;
  const std::string notes =
      shop.notes([&] { functions = library.jit_functions({.path = shop.path("jit-42.dump"), .pid = 42}); });
  CHECK_THAT(notes, Contains("cut short"));
  std::string seen;
  for (const JitFunction& function : functions) {
    const auto [image, offset] = function.placement;
    seen += fmt::format("{} {:x} {} {}; ", function.time, function.start, place_name(*image, offset),
                        code_at(*image, offset, 16));
  }
  REQUIRE(seen == "10 7000 first+0 b001c3; 20 9000 first+0 b001c3; 30 7000 second+0 b002; ");
  const SourceLine line = functions[1].placement.image->line_at(2).value();
  CHECK(fmt::format("{}:{}", line.file, line.line) == "a.js:6");
  CHECK(library.jit_functions({.path = shop.path("dump.o")}).empty());
}

}  // namespace
}  // namespace ptscript::binary::testing
