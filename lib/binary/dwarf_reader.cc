#include "binary/dwarf_reader.h"

#include <algorithm>
#include <array>
#include <new>

#include "base/error.h"
#include "binary/layout.h"
#include "binary/relocations.h"

namespace ptscript::binary {
namespace {

constexpr auto kUsed = std::to_array<std::string_view>(
    {"abbrev", "addr", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets", "types"});

// How many bytes a relocation in DWARF fills in; 0 for one that has no bearing on source lines.
size_t width_of(uint16_t machine, uint32_t type) {
  if (machine == EM_X86_64) return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
  if (machine == EM_AARCH64) return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
  return 0;
}

// libdw's own handler exits with status 1, which means something else here.
__attribute__((noreturn)) void out_of_memory() { throw std::bad_alloc(); }

}  // namespace

DwarfReader::DwarfReader(const ElfFile& file, std::string_view suffix)
    : file_(file), suffix_(suffix), reader_(file.contents()) {
  for (const Section& section : file.sections()) {
    if (is_used(section)) {
      reader_.data(section.index);  // libelf would unpack it more slowly, or not at all
    } else if (section.name.contains("debug") && section.sh_type != SHT_RELA) {
      // libdw loads at once every section that it knows, but for those that have no bytes.
      GElf_Shdr header = section;
      header.sh_type = SHT_NOBITS;
      gelf_update_shdr(elf_getscn(reader_.elf(), section.index), &header);
    }
  }
  make_strings_acceptable();
  dwarf_.reset(dwarf_begin_elf(reader_.elf(), DWARF_C_READ, nullptr));
  if (dwarf_ == nullptr) fail("{}", dwarf_errmsg(-1));
  dwarf_new_oom_handler(dwarf(), out_of_memory);
  if (file.header().e_type == ET_REL) fill_in_relocations();
  // libdw 0.188 reads past a section of strings whose last has no end.
  for (const Section& section : file.sections()) {
    if (!is_used(section) || !name_of(section).ends_with("str")) continue;
    const Elf_Data* strings = reader_.data(section.index);
    if (strings->d_size != 0) static_cast<char*>(strings->d_buf)[strings->d_size - 1] = '\0';
  }
  reader_.close();
}

// What lies between ".debug_" and the suffix. GNU tools once spelled a compressed section ".zdebug_".
std::string_view DwarfReader::name_of(const Section& section) const {
  std::string_view name = section.name;
  if (!name.ends_with(suffix_)) return {};
  name.remove_suffix(suffix_.size());
  return name.starts_with(".debug_") || name.starts_with(".zdebug_") ? name.substr(name.find('_') + 1) : "";
}

bool DwarfReader::is_used(const Section& section) const {
  return section.sh_type != SHT_NOBITS && std::ranges::contains(kUsed, name_of(section));
}

Bytes DwarfReader::section(std::string_view name) const {
  for (const Section& section : file_.sections()) {
    if (is_used(section) && name_of(section) == name) return reader_.bytes(section.index);
  }
  return {};
}

// dwz may move nothing but strings, and libdw 0.188 refuses a file with those alone. So this renames,
// in the reader's memory, the build id's section to one that libdw counts and nothing here reads.
void DwarfReader::make_strings_acceptable() const {
  constexpr std::string_view kCounted = ".debug_frame";
  const Section* note = file_.section(".note.gnu.build-id");
  size_t names = 0;
  if (!section("info").empty() || note == nullptr || elf_getshdrstrndx(reader_.elf(), &names) != 0) return;
  const Elf_Data* data = reader_.data(names);
  std::copy_n(kCounted.data(), kCounted.size() + 1, static_cast<char*>(data->d_buf) + note->sh_name);
}

// A kernel module is not linked yet: its DWARF has holes for addresses and for offsets of its own.
void DwarfReader::fill_in_relocations() const {
  if (file_.byte_order() != std::endian::little) return;
  const std::vector<Section>& sections = file_.sections();
  const Layout layout = Layout::of_module(file_, kModuleAddress);
  for (const Section& relocations : sections) {
    if (relocations.sh_type != SHT_RELA || relocations.sh_info >= sections.size() ||
        !is_used(sections[relocations.sh_info])) {
      continue;
    }
    Elf_Data* symbols = reader_.data(relocations.sh_link);
    const Elf_Data* target = reader_.data(relocations.sh_info);
    for_each_relocation(file_, relocations, [&](const Relocation& relocation) {
      const size_t width = width_of(file_.header().e_machine, relocation.type);
      GElf_Sym symbol;
      if (width > target->d_size || relocation.place > target->d_size - width ||
          gelf_getsym(symbols, relocation.symbol, &symbol) == nullptr || symbol.st_shndx >= sections.size()) {
        return;
      }
      const Section& section = sections[symbol.st_shndx];
      uint64_t value = symbol.st_value + relocation.addend.value_or(0);
      if ((section.sh_flags & SHF_ALLOC) != 0) value = layout.offset_of(section, value).value_or(0);
      for (size_t i = 0; i < width; i++) {
        static_cast<uint8_t*>(target->d_buf)[relocation.place + i] = static_cast<uint8_t>(value >> 8 * i);
      }
    });
  }
}

bool has_dwarf(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text == nullptr ? "" : text;
}

}  // namespace ptscript::binary
