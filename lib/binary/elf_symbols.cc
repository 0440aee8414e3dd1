#include "binary/elf_symbols.h"

#include <memory>

#include "base/error.h"

namespace ptscript::binary {
namespace {

template <class Visit>
void for_each_symbol(const ElfFile& file, const ElfReader& reader, const Section& table, const Visit& visit) {
  Elf_Data* data = reader.data(table.index);
  const StringTable names(reader.bytes(table.sh_link));
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; i++) {
    if (const char* name = names.at(symbol.st_name)) {
      visit(symbol, name, i);
    } else {
      file.report_damage("symbols", "a name lies outside the string table");
    }
  }
}

// A word for each symbol, if the file has more sections than st_shndx can number.
std::vector<uint8_t> read_high_indexes(const ElfFile& file, const Section& table) {
  std::vector<uint8_t> words;
  const Section* indexes = file.section_of_type(SHT_SYMTAB_SHNDX);
  if (indexes != nullptr && indexes->sh_link == table.index)
    file.salvage("symbols", [&] { words = file.read(*indexes); });
  return words;
}

// Nothing for a symbol that names no place in the running image.
std::optional<SymbolKind> kind_of(const GElf_Sym& symbol, const Section& section) {
  if ((section.sh_flags & SHF_ALLOC) == 0 || symbol.st_name == 0) return {};
  switch (GELF_ST_TYPE(symbol.st_info)) {
    case STT_FUNC:
      return SymbolKind::function;
    case STT_GNU_IFUNC:
      return SymbolKind::resolver;
    case STT_OBJECT:
      return SymbolKind::object;
    case STT_NOTYPE: {
      const int visibility = GELF_ST_VISIBILITY(symbol.st_other);
      if (visibility == STV_HIDDEN || visibility == STV_INTERNAL) return {};
      const auto mentions = [&](const char* word) { return section.name.contains(word); };
      if (mentions("text") || mentions("data")) return SymbolKind::label;
      return {};
    }
    default:
      return {};
  }
}

// Arm and RISC-V mark where code and data alternate with symbols such as $x and $d.12.
bool is_mapping_symbol(uint16_t machine, const char* name) {
  if (name[0] != '$') return false;
  const std::string_view kind = std::string_view(name).substr(1, std::string_view(name).find('.') - 1);
  if (machine == EM_RISCV) return kind.starts_with('x') || kind.starts_with('d');
  return (machine == EM_ARM || machine == EM_AARCH64) &&
         (kind == "a" || kind == "d" || kind == "t" || kind == "x");
}

}  // namespace

bool is_kernel_bookkeeping(std::string_view name) {
  return name.starts_with(".L") || name.starts_with("L0") || name.starts_with('$') ||
         name.starts_with(".klp.sym.");
}

void add_elf_symbols(SymbolList& list, const ElfFile& file, uint32_t type, const Layout& layout,
                     Demangling demangling, bool is_kernel) {
  const Section* table = file.section_of_type(type);
  if (table == nullptr) return;
  const uint16_t machine = file.header().e_machine;
  std::vector<SymbolEntry> entries;
  const char* source_file = "";
  const std::vector<uint8_t> high_indexes = read_high_indexes(file, *table);
  const auto add = [&](const GElf_Sym& symbol, const char* name, size_t number) {
    if (GELF_ST_TYPE(symbol.st_info) == STT_FILE) source_file = name;
    size_t index = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : 0;
    if (symbol.st_shndx == SHN_XINDEX && number < high_indexes.size() / 4)
      index = ByteReader(Bytes(high_indexes).subspan(4 * number), "an index", file.byte_order()).u32();
    if (index >= file.sections().size()) return;
    const Section& section = file.sections()[index];
    const std::optional<SymbolKind> kind = kind_of(symbol, section);
    if (!kind || is_mapping_symbol(machine, name) || (is_kernel && is_kernel_bookkeeping(name))) return;
    const uint64_t thumb_bit = machine == EM_ARM && kind == SymbolKind::function ? 1 : 0;
    const std::optional<uint64_t> start = layout.offset_of(section, symbol.st_value & ~thumb_bit);
    if (!start) return;
    if ((section.sh_flags & SHF_EXECINSTR) == 0 && layout.is_zeros_over_code(symbol.st_value, symbol.st_size))
      return;
    const auto binding = static_cast<Binding>(GELF_ST_BIND(symbol.st_info));
    entries.push_back({.start = *start,
                       .end = *start + std::min(symbol.st_size, ~*start),
                       .raw_name = name,
                       .source_file = binding == Binding::local ? source_file : "",
                       .kind = *kind,
                       .binding = binding,
                       .demangling = demangling});
  };
  file.salvage("symbols", [&] {
    const auto reader = std::make_shared<ElfReader>(file.contents());
    entries.reserve(reader->data(table->index)->d_size / sizeof(Elf64_Sym));
    for_each_symbol(file, *reader, *table, add);
    reader->close();
    if (entries.empty()) return;
    list.keep(reader);
    list.add_table(std::move(entries));
    list.credit(fmt::format("{} of {}", type == SHT_SYMTAB ? ".symtab" : ".dynsym", file.path()));
  });
}

std::optional<uint64_t> symbol_value(const ElfFile& file, std::string_view name) {
  const Section* table = file.section_of_type(SHT_SYMTAB);
  if (table == nullptr) return {};
  std::optional<uint64_t> value;
  file.salvage("symbols", [&] {
    for_each_symbol(file, ElfReader(file.contents()), *table,
                    [&](const GElf_Sym& symbol, const char* each, size_t) {
                      if (!value && each == name) value = symbol.st_value;
                    });
  });
  return value;
}

}  // namespace ptscript::binary
