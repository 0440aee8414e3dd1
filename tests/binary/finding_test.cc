// Which file serves for a mapping, and what a wrong or damaged one costs.
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <catch2/catch.hpp>
#include <random>

#include "base/file.h"
#include "workshop.h"

namespace ptscript::binary::testing {
namespace {

using Catch::Contains;

const std::string kId = "aa11223344556677889900112233445566778899";
const std::string kOtherId = "bb11223344556677889900112233445566778899";
const std::string kCacheEntry = ".build-id/aa/" + kId.substr(2);

// A library whose function `shown` starts by loading `value`, and whose `hidden` is not in .dynsym.
void build(const Workshop& shop, const std::string& name, const std::string& id = kId, int value = 1) {
  shop.write("lib.s", fmt::format(".globl shown; .type shown, @function; shown: mov ${}, %al\n"
                                  ".type hidden, @function; hidden: ret\n",
                                  value));
  shop.run(
      fmt::format("mkdir -p \"$(dirname '{0}')\"; gcc -g -shared -nostdlib -Wl,--build-id={1} lib.s -o '{0}'",
                  name, id.empty() ? "none" : "0x" + id));
}

std::string code_of_shown(const Image& image) { return code_at(image, start_of(image, "shown"), 2); }

const Image& place(Library& library, std::string_view path, std::string_view id = "") {
  return *library.place(Mapping{.path = std::string(path), .build_id = build_id(id)}).image;
}

Options on_this_host() {
  utsname names{};
  uname(&names);
  return {.hostname = names.nodename, .kernel_release = names.release};
}

TEST_CASE("A missing file gets one note, when its code is first wanted") {
  const Workshop shop;
  Library library({});
  const Image& image = shop.image(library, "gone", kId);
  CHECK(shop.notes([&] {
              CHECK_FALSE(image.has_code());
              CHECK(image.symbol_at(0) == nullptr);
              CHECK_THAT(image.provenance().problem, Contains("cannot find"));
            })
            .empty());
  const std::string notes =
      shop.notes([&] { CHECK((code_at(image, 0, 4) + code_at(image, 64, 4)).empty()); });
  CHECK(line_count(notes) == 1);
  CHECK_THAT(notes, Contains(shop.path("gone")) && Contains(kId) && Contains("--symfs"));
}

TEST_CASE("A rebuilt file gives neither code nor names") {
  const Workshop shop;
  build(shop, "a.so", kOtherId);
  Library library({});
  const Image& image = shop.image(library, "a.so", kId);
  const std::string notes = shop.notes([&] {
    CHECK(image.symbols().empty());
    CHECK(code_at(image, 0, 4).empty());
  });
  CHECK(line_count(notes) == 1);
  CHECK_THAT(notes,
             Contains(shop.path("a.so")) && Contains(kId) && Contains(kOtherId) && Contains("--symfs"));
}

TEST_CASE("The recorded build is found in perf's cache") {
  const Workshop shop;
  build(shop, "a.so", kOtherId, 2);
  Options options;
  SECTION("in the home folder") { build(shop, ".debug/" + kCacheEntry + "/elf"); }
  SECTION("in its old form") { build(shop, ".debug/" + kCacheEntry); }
  SECTION("in --buildid-dir") {
    build(shop, "cache/" + kCacheEntry + "/elf");
    options.build_id_dir = shop.path("cache");
  }
  SECTION("under --symfs, through perf's link") {
    build(shop, "root/.debug/a.so/" + kId + "/elf");
    shop.run(fmt::format("cd root/.debug; mkdir -p .build-id/aa; ln -s ../../a.so/{} {}", kId, kCacheEntry));
    options.symfs = shop.path("root");
  }
  Library library(options);
  CHECK(code_of_shown(shop.image(library, "a.so", kId)) == "b001");
}

TEST_CASE("A recording may pad a short build id or cut a long one") {
  const Workshop shop;
  const std::string padding(24, '0');
  build(shop, "short.so", "1122334455667788");
  build(shop, "long.so", kId + "ccdd");
  build(shop, ".debug/.build-id/99/22334455667788/elf", "9922334455667788");
  Library library({});
  CHECK(shop.image(library, "short.so", "1122334455667788" + padding).has_code());
  CHECK(shop.image(library, "long.so", kId).has_code());
  CHECK(shop.image(library, "cached.so", "9922334455667788" + padding).has_code());
  CHECK_FALSE(shop.image(library, "short.so", "1122334455667788" + padding.substr(1) + "1").has_code());
  CHECK_FALSE(shop.image(library, "short.so", "11223344").has_code());
}

TEST_CASE("The build id is read from program headers too") {
  const Workshop shop;
  build(shop, "a.so");
  std::string bytes = shop.read("a.so");
  bytes.replace(0x28, 8, 8, '\0').replace(0x3c, 4, 4, '\0');  // e_shoff, e_shnum and e_shstrndx
  shop.write("a.so", bytes);
  Library library({});
  CHECK(shop.image(library, "a.so", kId).has_code());
}

TEST_CASE("Without a build id, the inode catches a replaced file on the recorded host") {
  const Workshop shop;
  build(shop, "a.so");
  const File file(shop.path("a.so"));
  struct stat status{};
  fstat(file.descriptor(), &status);
  const auto usable = [&](const Options& options, uint64_t inode, uint64_t generation = 0) {
    return Library(options)
        .place(Mapping{.path = file.path(), .inode = inode, .inode_generation = generation})
        .image->has_code();
  };
  CHECK(usable(on_this_host(), status.st_ino));
  CHECK_FALSE(usable(on_this_host(), status.st_ino + 1));
  CHECK(usable({.hostname = "elsewhere"}, status.st_ino + 1));
  uint64_t generation = 0;
  if (ioctl(file.descriptor(), FS_IOC_GETVERSION, &generation) != 0) {
    WARN("skipped in part: this file system has no inode generations");
    return;
  }
  CHECK(usable(on_this_host(), status.st_ino, generation));
  CHECK_FALSE(usable(on_this_host(), status.st_ino, generation + 2));
  CHECK(usable(on_this_host(), status.st_ino, 1));  // as perf inject --jit writes
}

TEST_CASE("The successor of a deleted file serves only with the recorded build id") {
  const Workshop shop;
  build(shop, "a.so");
  Library library({});
  CHECK(shop.image(library, "a.so (deleted)", kId).has_code());
  CHECK_FALSE(shop.image(library, "a.so (deleted)").has_code());
}

TEST_CASE("--symfs has two layouts") {
  const Workshop shop;
  build(shop, "root/lib/a.so", kId, 1);
  build(shop, "root/a.so", kId, 2);
  Library hierarchy({.symfs = shop.path("root")});
  Library flat({.symfs = shop.path("root"), .symfs_layout = SymfsLayout::flat});
  CHECK(code_of_shown(place(hierarchy, "/lib/a.so")) == "b001");
  CHECK(code_of_shown(place(flat, "/lib/a.so")) == "b002");
  CHECK(place(flat, "/lib/a.so").name() == "/lib/a.so");
}

TEST_CASE("No path leads out of --symfs") {
  const Workshop shop;
  build(shop, "outside.so");
  build(shop, "root/lib/a.so");
  shop.run(
      "cd root; ln -s $OLDPWD/outside.so absolute; ln -s ../outside.so relative; ln -s .. up;"
      "ln -s loop loop; ln -s /lib/a.so rooted; ln -s $PWD/lib/a.so spelled");
  Library library({.symfs = shop.path("root")});
  for (const char* path : {"/../outside.so", "../outside.so", "/lib/../../outside.so", "/absolute",
                           "/relative", "/up/outside.so", "/loop"}) {
    CAPTURE(path);
    CHECK_FALSE(place(library, path).has_code());
  }
  CHECK(place(library, "/rooted").has_code());
  CHECK(place(library, "/spelled").has_code());
  CHECK(place(library, "/../../lib/a.so").provenance().copies.at(0).to == "lib/a.so");
}

TEST_CASE("Only regular files are opened") {
  const Workshop shop;
  shop.run("mkfifo fifo; mkdir folder");
  Library library({});
  CHECK_THAT(shop.image(library, "fifo").provenance().problem, Contains("not a regular file"));
  CHECK_THAT(shop.image(library, "folder").provenance().problem, Contains("not a regular file"));
}

TEST_CASE("A stripped file takes its symbols from its debug file") {
  const auto [id, commands] = GENERATE(table<std::string, std::string>({
      {kId, "d=usr/lib/debug/.build-id/aa; mkdir -p $d; mv debug $d/" + kId.substr(2) + ".debug"},
      {kId, "mkdir -p usr/lib/debug; mv debug usr/lib/debug/a.so.debug"},
      {kId, "mkdir -p .debug/" + kCacheEntry + "; mv debug .debug/" + kCacheEntry},
      {kId, "objcopy --add-gnu-debuglink=debug a.so"},
      {"", "objcopy --add-gnu-debuglink=debug a.so; mkdir .debug; mv debug .debug"},
      {"",
       "objcopy -N shown debug; xz debug; objcopy --add-section .gnu_debugdata=debug.xz a.so; rm debug.xz"},
  }));
  CAPTURE(commands);
  const Workshop shop;
  build(shop, "a.so", id);
  shop.run("objcopy --only-keep-debug a.so debug; strip a.so; " + commands);
  Library library({.symfs = shop.path("")});
  const Image& image = place(library, "/a.so");
  CHECK(place_name(image, start_of(image, "shown") + 2) == "hidden+0");
}

TEST_CASE("Another build's debug file is not used") {
  const bool has_ids = GENERATE(true, false);
  const Workshop shop;
  build(shop, "a.so", has_ids ? kId : "");
  shop.run("objcopy --only-keep-debug a.so debug; objcopy -S --add-gnu-debuglink=debug a.so");
  build(shop, "debug", has_ids ? kOtherId : "", 2);
  Library library({});
  const Provenance provenance = shop.image(library, "a.so").provenance();
  CHECK(provenance.debug_file.empty());
  CHECK(provenance.symbols_from == ".dynsym of " + shop.path("a.so"));
}

TEST_CASE("A debug file is never taken for code") {
  const Workshop shop;
  build(shop, "a.so");
  shop.run("objcopy --only-keep-debug a.so");
  Library library({});
  CHECK_FALSE(shop.image(library, "a.so", kId).has_code());
}

TEST_CASE("The copies that an image lists make a --symfs") {
  const Workshop shop;
  build(shop, "a.so");
  shop.run("objcopy --only-keep-debug a.so debug; objcopy -S --add-gnu-debuglink=debug a.so");
  Library here({});
  const bool first_choice = GENERATE(true, false);
  for (const Provenance::Copy& copy : shop.image(here, "a.so", kId).provenance().copies) {
    const std::string& to = first_choice || copy.second_choice.empty() ? copy.to : copy.second_choice;
    shop.run(fmt::format("install -D {} archive/{}", copy.from, to));
  }
  Library there({.symfs = shop.path("archive")});
  const Image& image = shop.image(there, "a.so", kId);
  CHECK(code_of_shown(image) == "b001");
  CHECK(image.line_at(start_of(image, "hidden"))->line == 2);
}

TEST_CASE("debuginfod supplies a missing file and its debug file") {
  const Workshop shop;
  build(shop, "served/a.so");
  // The server cannot be told where to listen. This keeps it to the loopback interface, on a free port.
  shop.write("loopback.c", R"(
    #include <netinet/in.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    int bind(int socket, const struct sockaddr* wanted, socklen_t size) {
      struct sockaddr_in v4 = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
      struct sockaddr_in6 v6 = {AF_INET6, .sin6_addr.s6_addr = {[10] = 255, 255, 127, 0, 0, 1}};
      struct sockaddr* address = wanted->sa_family == AF_INET ? (void*)&v4 : (void*)&v6;
      if (syscall(SYS_bind, socket, address, size) != 0 || getsockname(socket, address, &size) != 0) return -1;
      FILE* file = fopen("port", "w");
      fprintf(file, "%d", ntohs(v4.sin_port | v6.sin6_port));
      return fclose(file);
    })");
  setenv("no_proxy", "127.0.0.1", 1);
  setenv("DEBUGINFOD_CACHE_PATH", shop.path("client").c_str(), 1);
  struct Server {
    const Workshop& shop;
    ~Server() { std::system(("kill -9 $(cat " + shop.path("pid") + ")").c_str()); }
  } const server{shop};
  shop.run(fmt::format(R"(
    objcopy --only-keep-debug served/a.so served/a.debug; strip served/a.so
    gcc -shared -fpic loopback.c -o loopback.so
    LD_PRELOAD=$PWD/loopback.so debuginfod -d :memory: -F served >log 2>&1 & echo $! >pid
    serves() {{
      rm -rf probe
      test -s port && DEBUGINFOD_CACHE_PATH=probe DEBUGINFOD_URLS=http://127.0.0.1:$(cat port) debuginfod-find $1 {}
    }}
    for i in $(seq 600); do serves executable && serves debuginfo && exit; sleep 0.1; done; cat log; false)",
                       kId));

  Library offline({});
  CHECK_FALSE(shop.image(offline, "gone.so", kId).has_code());
  setenv("DEBUGINFOD_URLS", ("http://127.0.0.1:" + shop.read("port")).c_str(), 1);
  Library library({});
  const Image& image = shop.image(library, "gone.so", kId);
  CHECK(code_of_shown(image) == "b001");
  CHECK(image.line_at(start_of(image, "hidden"))->line == 2);
  CHECK(shop.notes([&] { CHECK_FALSE(shop.image(library, "gone.so", kOtherId).has_code()); }).empty());

  setenv("DEBUGINFOD_CACHE_PATH", shop.path("loopback.c/client").c_str(), 1);
  Library without_cache({});
  CHECK_THAT(shop.notes([&] { CHECK_FALSE(shop.image(without_cache, "gone.so", kId).has_code()); }),
             Contains("cannot fetch from debuginfod"));
}

TEST_CASE("The running vDSO serves only if it is the recorded one") {
  const Workshop shop;
  const auto vdso = [](Library& library, const BuildId& id, uint64_t start = 0x7fff00000000) -> const Image& {
    return *library.place(Mapping{.path = "[vdso]", .build_id = id, .start = start}).image;
  };
  Library here(on_this_host());
  const Image& running = vdso(here, {});
  CHECK(code_at(running, 0, 4) == "7f454c46");
  CHECK(running.symbol_at(start_of(running, "__vdso_clock_gettime")) != nullptr);
  CHECK_FALSE(vdso(here, {}, 0xf7f00000).has_code());

  Library elsewhere({.symfs = shop.path(""), .hostname = "elsewhere"});
  CHECK(vdso(elsewhere, running.provenance().found).has_code());
  CHECK_FALSE(vdso(elsewhere, {}).has_code());
  CHECK_FALSE(vdso(elsewhere, build_id(kOtherId)).has_code());
  build(shop, ".debug/" + kCacheEntry + "/vdso");
  CHECK(code_of_shown(vdso(elsewhere, build_id(kId))) == "b001");
}

TEST_CASE("More files than descriptors can be in use") {
  const Workshop shop;
  build(shop, "a.so");
  shop.run("for i in $(seq 100); do ln a.so $i.so; done");
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit low{40, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  Library library({});
  int whole = 0;
  for (int i = 1; i <= 100; i++) {
    const Image& image = shop.image(library, fmt::format("{}.so", i));
    if (code_of_shown(image) == "b001" && image.line_at(start_of(image, "shown"))) whole++;
  }
  setrlimit(RLIMIT_NOFILE, &limit);
  CHECK(whole == 100);
}

TEST_CASE("Reads cross pages, and a file that changes meanwhile is read no further") {
  const Workshop shop;
  shop.write("raw", std::string(1 << 16, 'a') + std::string(1 << 20, 'b'));
  Library library({});
  const Image& image = shop.image(library, "raw");
  CHECK(code_at(image, (1 << 16) - 2, 4) == "61616262");
  CHECK(code_at(image, (17 << 16) - 1, 4) == "62");
  shop.write("raw", std::string(2 << 20, 'c'));
  CHECK_THAT(shop.notes([&] { CHECK(code_at(image, 1 << 19, 4).empty()); }), Contains("changed"));
}

TEST_CASE("A damaged section costs only what it held") {
  const std::string section = GENERATE(".debug_info", ".debug_line");
  const Workshop shop;
  build(shop, "a.so");
  shop.write("junk", std::string(64, '\x7f'));
  shop.run("objcopy --update-section " + section + "=junk a.so");
  Library library({});
  const Image& image = shop.image(library, "a.so");
  const std::string notes = shop.notes([&] {
    CHECK_FALSE(image.line_at(start_of(image, "hidden")));
    CHECK(code_of_shown(image) == "b001");
  });
  CHECK(line_count(notes) == 1);
  CHECK_THAT(notes, Contains(shop.path("a.so")));
}

TEST_CASE("A DWARF string without an end is not read past its section") {
  const Workshop shop;
  shop.write("a.c", "void f(void) {}");
  shop.run("gcc -g -shared -nostdlib a.c -o a.so; objcopy --dump-section .debug_str=strings a.so");
  const size_t size = shop.read("strings").size();
  shop.write("strings", std::string(size, 'x'));
  shop.run("objcopy --update-section .debug_str=strings a.so");
  Library library({});
  // A newer libdw drops such a string by itself, and then .comment names the compiler.
  const std::string producer = shop.image(library, "a.so").producers().at(0);
  CHECK((producer == std::string(size - 1, 'x') || producer.starts_with("GCC: ")));
}

TEST_CASE("A file that is cut short keeps the code that is left") {
  const Workshop shop;
  build(shop, "whole.so");
  Library library({});
  const uint64_t offset = start_of(shop.image(library, "whole.so"), "shown");
  shop.write("cut.so", shop.read("whole.so").substr(0, offset + 2));
  const std::string notes =
      shop.notes([&] { CHECK(code_at(shop.image(library, "cut.so", kId), offset, 3) == "b001"); });
  CHECK(line_count(notes) == 1);
}

TEST_CASE("Random damage costs at most one note") {
  const Workshop shop;
  shop.write("a.c",
             "int puts(const char*); static inline int g(int x) { return puts(\"g\") + x; }\n"
             "int f(int x) { return g(x) * g(x + 1); }");
  shop.run("gcc -g -O2 -shared -fpic -Wl,-z,noseparate-code,-z,norelro a.c -o a.so");
  const std::string whole = shop.read("a.so");
  std::mt19937 random(1);
  for (int round = 0; round < 400; round++) {
    std::string bytes = whole;
    for (int i = 0; i < 20; i++) bytes[random() % bytes.size()] = static_cast<char>(random());
    const std::string name = fmt::format("{}.so", round);
    shop.write(name, bytes);
    const std::string notes = shop.notes([&] {
      Library library({});
      const Image& image = shop.image(library, name);
      for (const Symbol& symbol : image.symbols()) {
        place_name(image, symbol.start);
        code_at(image, symbol.start, 16);
        image.source_at(symbol.start);
      }
      image.for_each_line([](const LineRange&) {});
      image.provenance();
      image.soname();
      image.frame_sections();
    });
    CAPTURE(round, notes);
    CHECK(line_count(notes) <= 1);
  }
}

}  // namespace
}  // namespace ptscript::binary::testing
