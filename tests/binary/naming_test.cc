// Symbols, PLT slots, source lines and probes.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <set>
#include <thread>

#include "workshop.h"

namespace ptscript::binary::testing {
namespace {

using Catch::Contains;

// Links assembly into a library. `function NAME, SIZE, BINDING` declares a function at that point.
const Image& assemble(const Workshop& shop, Library& library, std::string_view code) {
  shop.write("code.s", R"(
    .macro function name, size, binding=globl
      .\binding \name; .type \name, @function; .size \name, \size; \name:
    .endm
    .text
  )" + std::string(code) + "\n");
  shop.run("gcc -shared -nostdlib code.s -o code.so");
  return shop.image(library, "code.so");
}

// Where the call or jump that starts `function`, after any landing pad, leads.
uint64_t callee_of(const Image& image, std::string_view function) {
  std::array<uint8_t, 32> bytes{};
  const uint64_t start = start_of(image, function);
  ByteReader code(Bytes(bytes).first(image.read(start, bytes)), "code");
  const uint64_t address = image.address_of(start).value();
  if (image.architecture().machine == 183) {  // AArch64
    return image.offset_of(address + (code.i32() << 6 >> 4)).value();
  }
  code.skip(1);
  return image.offset_of(address + 5 + code.i32()).value();
}

TEST_CASE("Among aliases, perf's choice is taken") {
  const auto [first, second, chosen] = GENERATE(table<std::string, std::string, std::string>({
      {"function empty, 0, local", "function sized, 4, local", "sized"},
      {"function sized, 4, local", "function grows, 0, local", "sized"},
      {"function typed, 4, local", "untyped_label:", "typed"},
      {"function weak_one, 4, weak", "function own, 4, local", "own"},
      {"function local_one, 4, local", "function __all, 4", "__all"},
      {"function __read_file, 4", "function _read, 4", "_read"},
      {"function read, 4", "function read64, 4", "read64"},
      {"function one, 4, local", "function two, 4, local", "one"},
      {"function SyS_read, 4, local", "function sys_read, 4, local", "sys_read"},
      {"function _ZN4work7descendEi, 4", "function descend, 4", "work::descend(int)"},
  }));
  const Workshop shop;
  Library library({});
  const Image& image =
      assemble(shop, library, "function a, 4; .skip 4\n" + first + "\n" + second + "\n.skip 4");
  const uint64_t offset = start_of(image, "a") + 5;
  CHECK(place_name(image, offset) == chosen + "+1");
  CHECK(image.aliases(*image.symbol_at(offset)).size() == 2);
}

TEST_CASE("A symbol of size zero reaches the next, and one with a size does not") {
  const Workshop shop;
  Library library({});
  const Image& image =
      assemble(shop, library, "label: .skip 8; function sized, 2; .skip 8; function z, 1; ret");
  CHECK(place_name(image, start_of(image, "label") + 7) == "label+7");
  CHECK(place_name(image, start_of(image, "sized") + 1) == "sized+1");
  CHECK(place_name(image, start_of(image, "sized") + 2) == "[unknown]");
}

TEST_CASE("Nested symbols resolve as in perf's tree") {
  const Workshop shop;
  Library library({});
  const Image& image = assemble(shop, library, R"(
    function outer, 64, local; .skip 8
    function a, 4, local; .skip 8
    function b, 4, local; .skip 8
    function c, 4, local; .skip 8
    function d, 4, local; .skip 32)");
  std::string names;
  for (uint64_t i = 0; i < 40; i += 4) names += place_name(image, start_of(image, "outer") + i) + " ";
  // From perf 7.3.
  CHECK(names == "outer+0 outer+4 a+0 [unknown] b+0 [unknown] c+0 [unknown] d+0 [unknown] ");
}

TEST_CASE("C++ and Rust names are demangled") {
  CHECK(demangle("_ZN4work7descendEi", Demangling::with_parameters) == "work::descend(int)");
  CHECK(demangle("_ZN4work7descendEi", Demangling::without_parameters) == "work::descend");
  CHECK(demangle("_ZN4work7descendEi", Demangling::none) == "_ZN4work7descendEi");
  CHECK(demangle("_ZN4work12Map$LT$K$GT$3get17h0123456789abcdefE", Demangling::with_parameters) ==
        "work::Map<K>::get");
  CHECK(demangle("_RNvNtCs1234_4work4tree7descend", Demangling::with_parameters) == "work::tree::descend");
  CHECK(demangle("f", Demangling::with_parameters) == "f");
}

TEST_CASE("A name that would demangle to terabytes stays mangled") {
  std::string name = "_Z1f1aIiiE";
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXY")) {
    name += fmt::format("S_IS{0}_S{0}_E", previous);
  }
  CHECK(demangle(name.substr(0, 20).c_str(), Demangling::with_parameters) ==
        "f(a<int, int>, a<a<int, int>, a<int, int> >)");
  CHECK(demangle(name.c_str(), Demangling::with_parameters) == name);
}

TEST_CASE("A pack that is expanded over a huge pattern stays mangled") {
  CHECK(demangle("_Z1fIJicEEvDpPT_", Demangling::with_parameters) == "void f<int, char>(int*, char*)");
  std::string pattern = "iiE";
  for (const char inner : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    pattern = fmt::format("S_I{}S{}_E", pattern, inner);
  pattern = "1aI" + pattern;
  for (const std::string& name :
       {"_Z1fDp" + pattern, "_Z1fDTspst" + pattern + "E", "_Z1fDTsZst" + pattern + "E"})
    CHECK(demangle(name.c_str(), Demangling::with_parameters) == name);
}

TEST_CASE("A Rust name that binds countless lifetimes stays mangled") {
  CHECK(demangle("_RNvMIC1aFG0_EuEu1f", Demangling::with_parameters) == "<()>::f");
  CHECK(demangle("_RNvC1a12CFGBuilder_x", Demangling::with_parameters) == "a::CFGBuilder_x");
  const char* name = "_RNvMIC1aFGzzzzzzzzzz_EuEu1f";
  CHECK(demangle(name, Demangling::with_parameters) == name);
}

TEST_CASE("A symbol's name is printable, and a local one knows its source file") {
  const Workshop shop;
  shop.write("one.c", "static void twin(void) {} void* one = twin;");
  shop.write("two.c", "static void twin(void) {} void* two = twin; void bell(void) {}");
  shop.run("gcc -shared -fpic -nostdlib one.c two.c -o a.so; objcopy --redefine-sym 'bell=be\all' a.so");
  Library library({});
  const Image& image = shop.image(library, "a.so");
  const std::vector<const Symbol*> twins = image.find_symbols("twin");
  REQUIRE(twins.size() == 2);
  CHECK(twins[0]->source_file == std::string("one.c"));
  CHECK(twins[1]->source_file == std::string("two.c"));
  CHECK(image.find_symbols("be\all").at(0)->name() == "be\\x07ll");
}

TEST_CASE("A variable that starts as zeros does not name the code that has its offset") {
  const int size = GENERATE(4, 1 << 16);
  const Workshop shop;
  shop.write("a.s", fmt::format(R"(
    .text; .type leaf, @function; leaf: nop; ret; .size leaf, 2
    .globl _start; _start: call leaf
    .section .rodata; .byte 1
    .bss; .globl sink; .type sink, @object; sink: .skip {0}; .size sink, {0})",
                                size));
  shop.run("gcc -nostdlib -static a.s -o a");
  Library library({});
  const Image& image = shop.image(library, "a");
  CHECK(image.symbol_at(start_of(image, "leaf"))->name() == "leaf");
  CHECK(image.symbol_at(start_of(image, "leaf") + 1)->name() == "leaf");
}

TEST_CASE("Code and symbols agree in every linker's layout") {
  const std::string linker = GENERATE("bfd", "gold", "lld", "mold");
  const std::string form = GENERATE("-pie", "-no-pie", "-static -m32");
  CAPTURE(linker, form);
  const Workshop shop;
  shop.write(
      "a.s",
      ".data; .skip 100; .text; .globl _start; .type _start, @function; _start: mov $0x11223344, %eax");
  shop.run(fmt::format("gcc -nostdlib -fuse-ld={} {} a.s -o a", linker, form));
  Library library({});
  const Image& image = shop.image(library, "a");
  const uint64_t offset = start_of(image, "_start");
  CHECK(code_at(image, offset, 5) == "b844332211");
  CHECK(image.address_of(offset) == std::stoull(shop.run("nm a | grep ' _start'"), nullptr, 16));
  CHECK(image.offset_of(*image.address_of(offset)) == offset);
  CHECK(image.architecture().bits == (form.ends_with("32") ? 32 : 64));
  CHECK(image.is_executable());
}

TEST_CASE("x86 PLT slots are named for what they lead to") {
  const std::string linker = GENERATE("bfd", "gold", "lld", "mold", "bfd -Wl,-z,ibtplt", "bfd -Wl,-z,now",
                                      "lld -Wl,-z,force-ibt", "lld -Wl,-z,retpolineplt");
  const bool is_64_bit = GENERATE(true, false);
  CAPTURE(linker, is_64_bit);
  const Workshop shop;
  shop.write("a.s", fmt::format(R"(
    .macro function name; .globl \name; .type \name, @function; \name:
    .endm
    function to_first; jmp first@PLT
    function to_mangled; jmp _ZN4work7descendEi@PLT
    function to_taken; jmp taken@PLT; {}
    function to_named; jmp named@PLT
    function to_nameless; jmp nameless@PLT
    function resolver
    .type named, @gnu_indirect_function; named: ret
    .type nameless, @gnu_indirect_function; nameless: ret
  )",
                                is_64_bit ? "mov taken@GOTPCREL(%rip), %rax" : "mov taken@GOT(%ebx), %eax"));
  shop.run(
      fmt::format("gcc -shared -nostdlib -s {} -fuse-ld={} a.s -o a.so", is_64_bit ? "" : "-m32", linker));
  Library library({});
  const Image& image = shop.image(library, "a.so");
  CHECK(place_name(image, callee_of(image, "to_first")) == "first@plt+0");
  REQUIRE(place_name(image, callee_of(image, "to_mangled") + 6) == "work::descend(int)@plt+6");
  CHECK(place_name(image, callee_of(image, "to_taken")) == "taken@plt+0");
  CHECK(place_name(image, callee_of(image, "to_named")) == "resolver@plt+0");
  const uint64_t nameless = callee_of(image, "to_nameless");
  CHECK(place_name(image, nameless) == fmt::format("offset_{:#x}@plt+0", nameless));
  CHECK(image.symbol_at(callee_of(image, "to_mangled"))->import == std::string("_ZN4work7descendEi"));
  CHECK(image.symbol_at(start_of(image, ".plt"))->kind == SymbolKind::plt_header);
}

TEST_CASE("mold's own name for a slot is kept") {
  const Workshop shop;
  shop.write("a.s", "caller: jmp third@PLT");
  shop.run("gcc -shared -nostdlib -fuse-ld=mold a.s -o a.so");
  Library library({});
  const Image& image = shop.image(library, "a.so");
  const Symbol& slot = *image.symbol_at(callee_of(image, "caller"));
  CHECK(slot.name() == "third$plt");
  CHECK(slot.is_plt_slot());
  CHECK(slot.import == std::string("third"));
}

TEST_CASE("AArch64 PLT slots are named, with BTI and PAC too") {
  const std::string options = GENERATE("", "-z force-bti", "-z pac-plt", "-z force-bti -z pac-plt");
  CAPTURE(options);
  const Workshop shop;
  shop.write("lib.s",
             ".globl first, second; .type first, @function; .type second, @function; first: second: ret");
  // A slot whose address is taken starts with a landing pad.
  shop.write("a.s", "to_first: b first; to_second: b second; adrp x0, second; .globl _start; _start: ret");
  shop.run(
      "for f in lib a; do clang-22 --target=aarch64-linux-gnu -c $f.s; done; ld.lld -shared lib.o -o lib.so;"
      "ld.lld a.o lib.so -o a " +
      options);
  Library library({});
  const Image& image = shop.image(library, "a");
  CHECK(place_name(image, callee_of(image, "to_first")) == "first@plt+0");
  CHECK(place_name(image, callee_of(image, "to_first") + 12) == "first@plt+12");
  CHECK(place_name(image, callee_of(image, "to_second")) == "second@plt+0");
  CHECK(place_name(image, start_of(image, "to_first")) == "to_first+0");  // not $x
}

constexpr std::string_view kInlined = R"(extern volatile int sink;
#include "inner.h"
static inline __attribute__((always_inline)) void middle(void) {
  inner();
}
void outer(void) {
  middle();
}
)";

void write_inlined(const Workshop& shop) {
  shop.write("a.c", kInlined);
  shop.write("inner.h", "static inline __attribute__((always_inline)) void inner(void) {\n  sink = 7;\n}\n");
}

std::string frames_of_outer(const Image& image) {
  std::string text;
  for (const SourceFrame& frame : image.source_at(start_of(image, "outer"))) {
    const std::string_view file = frame.at.file.substr(frame.at.file.rfind('/') + 1);
    text += fmt::format("{} {}:{}{}", frame.function, file, frame.at.line, frame.inlined ? " in " : "");
  }
  return text;
}

TEST_CASE("Source lines come with their inline frames") {
  const std::string build = GENERATE(
      as<std::string>(), "gcc -gdwarf-4 $F", "gcc -gdwarf-5 $F", "clang-22 -gdwarf-4 $F",
      "clang-22 -gdwarf-5 -fuse-ld=lld $F", "gcc -g -gz=zlib $F", "gcc -g -gz=zlib-gnu $F",
      "gcc -g -Wl,--compress-debug-sections=zstd $F", "gcc -gdwarf-4 -gsplit-dwarf $F",
      "gcc -gdwarf-5 -gsplit-dwarf $F",
      "gcc -g -gsplit-dwarf -O2 -fcf-protection=none -fpic -c a.c -o $PWD/a.o; gcc -shared -nostdlib a.o -o "
      "a.so",
      "gcc -g -gsplit-dwarf $F; objcopy --compress-debug-sections=zstd *.dwo",
      "gcc -g $F; cp a.so b.so; dwz -m shared.debug a.so b.so; readelf -S a.so | grep debugaltlink",
      "gcc -g $F; objcopy --only-keep-debug a.so a.debug; objcopy -g --add-gnu-debuglink=a.debug a.so");
  CAPTURE(build);
  const Workshop shop;
  write_inlined(shop);
  shop.run("F='-O2 -fcf-protection=none -shared -fpic -nostdlib a.c -o a.so'; " + build);
  Library library({});
  const Image& image = shop.image(library, "a.so");
  CHECK(frames_of_outer(image) == "inner inner.h:2 in middle a.c:4 in outer a.c:7");
  CHECK(image.line_at(start_of(image, "outer"))->line == 2);
  CHECK_FALSE(image.line_at(0));

  // They are the same from an archive, once the originals are gone.
  for (const Provenance::Copy& copy : image.provenance().copies) {
    shop.run(fmt::format("install -D {0} archive/{1}; rm {0}", copy.from, copy.to));
  }
  Library archive({.symfs = shop.path("archive")});
  CHECK(frames_of_outer(shop.image(archive, "a.so")) == "inner inner.h:2 in middle a.c:4 in outer a.c:7");
}

TEST_CASE("Split DWARF gives each address the frames that whole DWARF does") {
  const std::string compiler =
      GENERATE("gcc -gdwarf-4", "gcc -gdwarf-5", "gcc -gdwarf-5 -gdwarf64 -ffunction-sections",
               "clang-22 -gdwarf-4", "clang-22 -gdwarf-5 -ffunction-sections");
  CAPTURE(compiler);
  const Workshop shop;
  shop.write("a.c", R"(extern volatile int sink;
    __attribute__((cold, noreturn)) void give_up(int);
    static inline void check(int n) { if (__builtin_expect(sink == n, 0)) give_up(sink); sink = n; }
    static inline void count(int n) { while (n-- > 0) check(n); }
    int NAME(int n) { check(n); count(sink); return n * sink; })");
  // The second unit's tables start in the midst of their sections.
  shop.run("F='-O2 -fpic -c a.c'; for s in no-split split; do for n in one two; do " + compiler +
           " $F -g$s-dwarf -DNAME=$n -o $s-$n.o; done; gcc -shared -nostdlib $s-*.o -o $s.so; done");
  Library library({});
  const auto all_frames = [&](std::string_view name) {
    const Image& image = shop.image(library, name);
    std::string text;
    for (uint64_t offset = 0x1000; offset < 0x1200; offset++) {
      for (const SourceFrame& frame : image.source_at(offset))
        text += fmt::format("{:x} {}:{}\n", offset, frame.function, frame.at.line);
    }
    return text;
  };
  const std::string whole = all_frames("no-split.so");
  CHECK_THAT(whole, Contains("check:3") && Contains("count:4") && Contains("two:5"));
  CHECK(all_frames("split.so") == whole);
}

TEST_CASE("A file that DWARF names may shrink while it is in use") {
  const std::string build = GENERATE(as<std::string>(), "gcc -g -gsplit-dwarf $F; ln *.dwo other",
                                     "gcc -g $F; cp a.so b.so; dwz -m other a.so b.so");
  const Workshop shop;
  write_inlined(shop);
  shop.run("F='-O2 -fcf-protection=none -shared -fpic -nostdlib a.c -o a.so'; " + build);
  Library library({});
  const Image& image = shop.image(library, "a.so");
  for (int pass = 0; pass < 2; pass++) {
    CHECK(frames_of_outer(image) == "inner inner.h:2 in middle a.c:4 in outer a.c:7");
    shop.run("truncate -s 0 other");
  }
}

TEST_CASE("Another build's .dwo file does not lead out of --symfs") {
  const Workshop shop;
  write_inlined(shop);
  shop.run(
      "F='-g -gsplit-dwarf -fcf-protection=none -shared -fpic -nostdlib a.c -o a.so'; mkdir root;"
      "gcc -O0 $F; mv *.dwo root; gcc -O2 $F; mv a.so root");
  Library library({.symfs = shop.path("root")});
  const Image& image = *library.place(Mapping{.path = "/a.so"}).image;
  const std::string notes = shop.notes([&] { CHECK(frames_of_outer(image) == " inner.h:2"); });
  CHECK_THAT(notes, Contains("of another build"));
}

TEST_CASE("A FIFO in place of a file that DWARF names costs only what that file held") {
  const std::string build = GENERATE(as<std::string>(), "gcc -g -gsplit-dwarf $F; f=$(ls *.dwo)",
                                     "gcc -g $F; cp a.so b.so; f=$PWD/shared; dwz -m $f a.so b.so");
  const Workshop shop;
  write_inlined(shop);
  shop.run("F='-O2 -fcf-protection=none -shared -fpic -nostdlib a.c -o a.so'; " + build +
           "; rm $f; mkfifo $f");
  Library library({});
  const Image& image = shop.image(library, "a.so");
  const std::string notes = shop.notes([&] { CHECK_THAT(frames_of_outer(image), Contains("inner.h:2")); });
  CHECK(line_count(notes) == 1);
  CHECK_THAT(notes, Contains(shop.path("a.so")));
}

TEST_CASE("The line table lists every line of kept code") {
  const Workshop shop;
  shop.write("a.c", "int _start(int x) {\n  if (x)\n    return 1;\n  return 2;\n}\nvoid dropped(void) {}\n");
  shop.run("gcc -g -nostdlib -ffunction-sections -Wl,--gc-sections a.c -o a");
  Library library({});
  const Image& image = shop.image(library, "a");
  std::set<uint32_t> lines;
  uint64_t size = 0;
  image.for_each_line([&](const LineRange& range) {
    lines.insert(range.at.line);
    size += range.end - range.start;
    CHECK(image.line_at(range.start)->line == range.at.line);
  });
  CHECK(lines == std::set<uint32_t>{1, 2, 3, 4, 5});
  const Symbol& function = *image.find_symbols("_start").at(0);
  CHECK(size == function.end - function.start);
  CHECK_THAT(image.producers().at(0), Contains("-ffunction-sections"));
}

TEST_CASE("A library tells its soname and, stripped, still its compiler") {
  const Workshop shop;
  shop.write("a.c", "void f(void) {}");
  shop.run("gcc -shared -s -Wl,-soname,liba.so.1 a.c -o a.so");
  Library library({});
  const Image& image = shop.image(library, "a.so");
  CHECK(image.soname() == "liba.so.1");
  CHECK_FALSE(image.is_executable());
  CHECK_THAT(image.producers().at(0), Contains("GCC"));
  const FrameSection frames = image.frame_sections().eh_frame;
  REQUIRE(!frames.bytes.empty());
  CHECK(code_at(image, *image.offset_of(frames.address), 1) == fmt::format("{:02x}", frames.bytes[0]));
}

TEST_CASE("Probes move with .stapsdt.base") {
  const bool is_64_bit = GENERATE(true, false);
  const int moved = GENERATE(0, 64);
  const Workshop shop;
  shop.write("a.s", fmt::format(R"(
    .text; _start: ret; site: nop
    .data; semaphore: .short 0
    .section .stapsdt.base, "a"; base: .byte 0
    .section .note.stapsdt, "", @note
    .macro probe version, name, semaphore
      .long 8, 2f - 1f, \version; .asciz "stapsdt"
      1: {0} site - {1}, base - {1}, \semaphore; .asciz "shop", "\name", "-4@%edi"
      2: .balign 4
    .endm
    probe 3, guarded, semaphore-{1}
    probe 2, old, 0
    probe 3, plain, 0
  )",
                                is_64_bit ? ".quad" : ".long", moved));
  shop.run(fmt::format("gcc -static -nostdlib {} a.s -o a", is_64_bit ? "" : "-m32"));
  Library library({});
  const Image& image = shop.image(library, "a");
  const std::span<const Probe> probes = image.probes();
  REQUIRE(probes.size() == 2);
  CHECK(probes[0].provider + ":" + probes[0].name + " " + probes[0].arguments == "shop:guarded -4@%edi");
  CHECK(probes[0].offset == start_of(image, "site"));
  CHECK(probes[0].semaphore == image.address_of(start_of(image, "semaphore")));
  CHECK(probes[1].semaphore == 0);
}

TEST_CASE("A symbol may lie in a section whose index is too high for st_shndx") {
  const Workshop shop;
  shop.write("a.s", R"(
    .macro one; .section s\@, "ax"; nop
    .endm
    .rept 65300; one; .endr
    .type last, @function; last: ret; .size last, 1
  )");
  shop.run("gcc -static -nostdlib -fuse-ld=lld -Wl,-e,0 a.s -o a");
  Library library({});
  const Image& image = shop.image(library, "a");
  CHECK(code_at(image, start_of(image, "last"), 1) == "c3");
}

TEST_CASE("A probe that records no base stays where it is") {
  const Workshop shop;
  shop.write("a.s", R"(
    .text; _start: ret; site: nop
    .section .stapsdt.base, "a"; .byte 0
    .section .note.stapsdt, "", @note
    .long 8, 2f - 1f, 3; .asciz "stapsdt"
    1: .quad site, 0, 0; .asciz "shop", "plain", ""
    2: .balign 4
  )");
  shop.run("gcc -static -nostdlib a.s -o a");
  Library library({});
  const Image& image = shop.image(library, "a");
  REQUIRE(image.probes().size() == 1);
  CHECK(image.probes()[0].offset == start_of(image, "site"));
}

TEST_CASE("Threads that load one image at once see the same") {
  const Workshop shop;
  write_inlined(shop);
  shop.run("gcc -g -O2 -fcf-protection=none -shared -fpic a.c -o a.so");
  Library library({});
  std::vector<std::string> seen(8);
  std::vector<std::thread> threads;
  for (std::string& text : seen) {
    threads.emplace_back([&shop, &library, result = &text] {
      const Image& image = shop.image(library, "a.so");
      *result = code_at(image, 0, 4) + " " + frames_of_outer(image);
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(seen == std::vector<std::string>(8, "7f454c46 inner inner.h:2 in middle a.c:4 in outer a.c:7"));
  CHECK(library.images().size() == 1);
}

}  // namespace
}  // namespace ptscript::binary::testing
