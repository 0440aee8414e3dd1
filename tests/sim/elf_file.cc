#include "elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

namespace ptscript::sim {
namespace {

std::vector<ElfFile::Symbol> symbols_of(Elf* elf) {
  std::vector<ElfFile::Symbol> symbols;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_SYMTAB) continue;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(elf_getdata(section, nullptr), i, &symbol) != nullptr; i++) {
      const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
      const bool in_section = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE;
      if (in_section && name != nullptr && *name != '\0') symbols.push_back({name, symbol.st_value});
    }
  }
  return symbols;
}

std::optional<ElfFile> describe(Elf* elf) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf, &header) == nullptr) return std::nullopt;
  ElfFile file{.bits = gelf_getclass(elf) == ELFCLASS32 ? 32U : 64U,
               .relocatable = header.e_type == ET_DYN,
               .symbols = symbols_of(elf)};
  const void* id = nullptr;
  if (const ssize_t size = dwelf_elf_gnu_build_id(elf, &id); size > 0) {
    file.build_id.assign(static_cast<const char*>(id), size);
  }
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; i++) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      file.code.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
    }
  }
  return file;
}

}  // namespace

std::optional<ElfFile> ElfFile::read(const std::string& path) {
  elf_version(EV_CURRENT);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  Elf* elf = elf_begin(descriptor, ELF_C_READ, nullptr);
  std::optional<ElfFile> file = describe(elf);
  elf_end(elf);
  close(descriptor);
  return file;
}

}  // namespace ptscript::sim
