#include "assembler.h"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "byte_writer.h"
#include "host.h"

namespace ptscript::sim {
namespace {

constexpr uint64_t kUserStart = 0x40'1000, kKernelStart = 0xffff'ffff'8100'0000,
                   kModuleStart = 0xffff'ffff'c000'0000;

// The name of the function that `line` starts, if any.
std::string function_at(const std::string& line) {
  const std::vector<std::string> words = split(line, " \t");
  if (words.empty() || !words[0].ends_with(':') || words[0][0] == '.' || std::isdigit(words[0][0]) != 0)
    return {};
  return words[0].substr(0, words[0].size() - 1);
}

// Gives each function a type, and a size that reaches to the next one.
std::string with_directives(const std::vector<std::string>& source, unsigned bits) {
  std::string text = fmt::format(".text\n.code{}\n", bits), open;
  const auto close = [&] {
    if (!open.empty()) text += fmt::format(".size {0}, . - {0}\n", open);
  };
  for (const std::string& line : source) {
    if (const std::string name = function_at(line); !name.empty()) {
      close();
      open = name;
      text += fmt::format(".type {}, @function\n", name);
    }
    text += line + '\n';
  }
  close();
  return text;
}

Image read_image(const std::string& file, uint64_t slide) {
  const std::optional<ElfFile> elf = ElfFile::read(file);
  if (!elf || elf->code.size() != 1) fail("{} must have one segment of code", file);
  const ElfFile::Segment& segment = elf->code[0];
  Image image{.start = segment.address + slide,
              .code = read_file(file).substr(segment.offset, segment.size),
              .mapping = Mapping::of(segment, slide)};
  image.mapping.build_id = elf->build_id;
  for (const auto& [name, address] : elf->symbols) image.symbols.push_back({name, address + slide});
  std::stable_sort(image.symbols.begin(), image.symbols.end(),
                   [](const auto& a, const auto& b) { return a.address < b.address; });
  return image;
}

}  // namespace

std::string Image::module_name() const {
  const std::string file = mapping.path.substr(mapping.path.rfind('/') + 1);
  return file.substr(0, file.rfind('.'));
}

Image assemble(const std::string& root, const std::string& path, const std::vector<std::string>& source,
               Arguments& options) {
  const bool kernel = path == "/vmlinux", module = path.ends_with(".ko");
  const unsigned bits = options.number("bits", 64);
  const uint64_t address = options.number("at", kernel ? kKernelStart : module ? kModuleStart : kUserStart);
  const uint64_t slide = options.number("slide", 0);
  const std::string file = root + path, assembly = file + ".s", object = file + ".o", script = file + ".ld";

  // A decoder learns where the kernel was put from these symbols.
  write_file(assembly, with_directives(source, bits));
  write_file(script,
             fmt::format("SECTIONS {{ . = {:#x}; .text : {{ {} *(.text) }} "
                         ". = ALIGN(0x1000) + 0x1000; .note.gnu.build-id : {{ *(.note.gnu.build-id) }} }}",
                         address, kernel ? "_text = .; _stext = .;" : ""));
  run({"as", bits == 64 ? "--64" : "--32", "-o", object, assembly});
  run({"ld", "-m", bits == 64 ? "elf_x86_64" : "elf_i386", "--build-id", "-e", "0", "-z", "noexecstack", "-T",
       script, "-o", file, object});
  Image image = read_image(file, slide);
  image.mapping.path = path;
  image.bits = bits;

  if (module) {
    run({"ld", "-r", "--build-id", "-z", "noexecstack", "-o", file, object});
    image.mapping.build_id = ElfFile::read(file)->build_id;
  }
  run({"objcopy", "--wildcard", "--strip-symbol=.*", file});
  for (const std::string& scrap : {assembly, object, script}) unlink(scrap.c_str());
  return image;
}

void write_kcore_folder(const std::string& folder, const std::vector<Image>& kernel_images) {
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_CORE,
      .e_machine = EM_X86_64,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof header,
      .e_ehsize = sizeof header,
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = uint16_t(kernel_images.size())};
  ByteWriter headers = ByteWriter().put(header), memory;
  std::string kallsyms, modules;
  for (const Image& image : kernel_images) {
    const uint64_t size = image.mapping.size;
    headers.put(Elf64_Phdr{PT_LOAD, PF_R | PF_W | PF_X, kPageSize + memory.size(), image.start, 0, size, size,
                           kPageSize});
    memory.raw(image.code).align(kPageSize);
    const std::string owner = image.is_module() ? fmt::format("\t[{}]", image.module_name()) : "";
    for (const ElfFile::Symbol& symbol : image.symbols) {
      if (is_function(symbol))
        kallsyms += fmt::format("{:016x} T {}{}\n", symbol.address, symbol.name, owner);
    }
    if (image.is_module())
      modules += fmt::format("{} {} 0 - Live {:#x}\n", image.module_name(), size, image.start);
  }
  write_file(folder + "/kcore", headers.align(kPageSize).raw(memory).bytes());
  write_file(folder + "/kallsyms", kallsyms);
  write_file(folder + "/modules", modules);
}

}  // namespace ptscript::sim
