#include "binary/dwarf_file.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/messages.h"
#include "binary/layout.h"
#include "binary/paths.h"
#include "binary/relocations.h"

namespace ptscript::binary {
namespace {

constexpr std::string_view kSharedLink = ".gnu_debugaltlink";

// How many bytes a relocation in DWARF fills in; 0 for one that has no bearing on source lines.
size_t width_of(uint16_t machine, uint32_t type) {
  if (machine == EM_X86_64) return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
  if (machine == EM_AARCH64) return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
  return 0;
}

// A kernel module is not linked yet: its DWARF has holes for addresses and for offsets of its own.
void fill_in_relocations(const ElfFile& file, const ElfReader& reader) {
  if (file.byte_order() != std::endian::little) return;
  const Layout layout = Layout::of_module(file, kModuleAddress);
  for (const Section& relocations : file.sections()) {
    if (!relocations.name.starts_with(".rela.debug_")) continue;
    Elf_Data* symbols = reader.data(relocations.sh_link);
    const Elf_Data* target = reader.data(relocations.sh_info);
    for_each_relocation(reader, relocations, [&](const Relocation& relocation) {
      const size_t width = width_of(file.header().e_machine, relocation.type);
      GElf_Sym symbol;
      if (width > target->d_size || relocation.place > target->d_size - width ||
          gelf_getsym(symbols, relocation.symbol, &symbol) == nullptr ||
          symbol.st_shndx >= file.sections().size()) {
        return;
      }
      const Section& section = file.sections()[symbol.st_shndx];
      uint64_t value = symbol.st_value + relocation.addend.value_or(0);
      if ((section.sh_flags & SHF_ALLOC) != 0) value = layout.offset_of(section, value).value_or(0);
      for (size_t i = 0; i < width; i++) {
        static_cast<uint8_t*>(target->d_buf)[relocation.place + i] = static_cast<uint8_t>(value >> 8 * i);
      }
    });
  }
}

// dwz may move nothing but strings, and libdw 0.188 refuses a file with those alone. So this renames,
// in the reader's memory, the build id's section to one that libdw counts and nothing here reads.
void make_strings_acceptable(const ElfFile& file, const ElfReader& reader) {
  constexpr std::string_view kCounted = ".debug_frame";
  const Section* note = file.section(".note.gnu.build-id");
  size_t names = 0;
  if (has_dwarf(file) || note == nullptr || elf_getshdrstrndx(reader.elf(), &names) != 0) return;
  const Elf_Data* data = reader.data(names);
  std::copy_n(kCounted.data(), kCounted.size() + 1, static_cast<char*>(data->d_buf) + note->sh_name);
}

// libdw unpacks at once every section that it knows, but for those that have no bytes.
void hide_unused_sections(const ElfFile& file, const ElfReader& reader) {
  constexpr std::array<std::string_view, 7> kUnused = {".debug_aranges",  ".debug_frame",   ".debug_loc",
                                                       ".debug_loclists", ".debug_macinfo", ".debug_macro",
                                                       ".debug_pubnames"};
  if (!has_dwarf(file) || file.header().e_type == ET_REL) return;
  for (const Section& section : file.sections()) {
    if (std::ranges::count(kUnused, section.name) == 0) continue;
    GElf_Shdr header = section;
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(elf_getscn(reader.elf(), section.index), &header);
  }
}

std::string from(const std::string& directory, const std::string& path) {
  return path.starts_with('/') ? path : directory + "/" + path;
}

}  // namespace

bool has_dwarf(const ElfFile& file) {
  return file.section(".debug_info") != nullptr || file.section(".zdebug_info") != nullptr;
}

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text == nullptr ? "" : text;
}

std::unique_ptr<const ElfFile> shared_debug_file_of(const ElfFile& file, const Finder& finder) {
  const Section* section = file.section(kSharedLink);
  if (section == nullptr) return nullptr;
  std::unique_ptr<const ElfFile> shared;
  file.salvage("DWARF", [&] {
    const std::vector<uint8_t> bytes = file.read(*section);
    ByteReader reader(bytes, kSharedLink);
    const std::string link(reader.c_string());
    shared = finder.find_shared_debug_file(file, link, BuildId(reader.bytes(reader.remaining())));
    if (shared == nullptr) fail("cannot find {}, which holds part of it", link);
  });
  return shared;
}

DwarfFile::Handle DwarfFile::begin(const ElfFile& file, const ElfReader& reader) {
  hide_unused_sections(file, reader);
  for (const Section& section : file.sections()) {
    GElf_Shdr header;
    if (section.name.starts_with(".debug_") &&
        gelf_getshdr(elf_getscn(reader.elf(), section.index), &header) != nullptr &&
        header.sh_type == SHT_PROGBITS && (header.sh_flags & SHF_COMPRESSED) != 0) {
      reader.data(section.index);
    }
  }
  Handle dwarf(dwarf_begin_elf(reader.elf(), DWARF_C_READ, nullptr), dwarf_end);
  if (dwarf == nullptr) fail("{}", dwarf_errmsg(-1));
  // libdw 0.188 reads past a section of strings whose last has no end.
  for (const Section& section : file.sections()) {
    if (!section.name.ends_with("debug_str") && !section.name.ends_with("debug_line_str")) continue;
    const Elf_Data* strings = reader.data(section.index);
    if (strings->d_size != 0) static_cast<char*>(strings->d_buf)[strings->d_size - 1] = '\0';
  }
  return dwarf;
}

DwarfFile::DwarfFile(const ElfFile& file, const Finder& finder)
    : file_(file), finder_(finder), reader_(file.contents()), dwarf_(begin(file, reader_)) {
  if (file.header().e_type == ET_REL) fill_in_relocations(file, reader_);
  // With an empty link, libdw makes no search of its own.
  if (const Section* link = file.section(kSharedLink)) reader_.data(link->index)->d_size = 0;
  reader_.close();
  if (const auto shared = shared_debug_file_of(file, finder)) {
    shared->salvage("DWARF", [&] {
      make_strings_acceptable(*shared, shared_reader_.emplace(shared->contents()));
      shared_ = begin(*shared, *shared_reader_);
      dwarf_setalt(dwarf(), shared_.get());
    });
    if (shared_reader_) shared_reader_->close();
  }
}

std::optional<SplitFile> DwarfFile::split_file_of(Dwarf_Die unit) const {
  uint8_t type = 0;
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return {};

  SplitFile split{text_attribute(unit, DW_AT_dwo_name)};
  if (split.name.empty()) split.name = text_attribute(unit, DW_AT_GNU_dwo_name);
  // libdw looks beside the file, and then where the compiler ran.
  const std::string here = directory_of(real_path(file_.path()));
  const std::string beside = from(here, split.name);
  const std::string original = from(from(here, text_attribute(unit, DW_AT_comp_dir)), split.name);
  const auto is_harmless = [](const std::string& path) { return !exists(path) || is_regular_file(path); };
  const std::string& path = exists(beside) ? beside : original;
  if (is_harmless(beside) && is_harmless(original) && exists(path) && finder_.permits(path))
    split.path = path;
  return split;
}

std::optional<Dwarf_Die> DwarfFile::contents_of(Dwarf_Die unit) const {
  const std::optional<SplitFile> split = split_file_of(unit);
  if (!split) return unit;
  Dwarf_Die contents{};
  if (!split->path.empty())
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &contents, nullptr, nullptr, nullptr);
  if (contents.addr != nullptr) return contents;
  file_.report_damage("inlined functions", "cannot find " + split->name);
  return {};
}

}  // namespace ptscript::binary
