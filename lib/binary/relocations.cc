#include "binary/relocations.h"

namespace ptscript::binary {

void for_each_relocation(const ElfReader& reader, const Section& section,
                         const std::function<void(const Relocation&)>& visit) {
  Elf_Data* data = reader.data(section.index);
  const auto common_part = [](const auto& entry) {
    return Relocation{entry.r_offset, static_cast<uint32_t>(GELF_R_TYPE(entry.r_info)),
                      static_cast<int>(GELF_R_SYM(entry.r_info))};
  };
  if (section.sh_type == SHT_RELA) {
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(data, i, &entry) != nullptr; i++) {
      Relocation relocation = common_part(entry);
      relocation.addend = entry.r_addend;
      visit(relocation);
    }
  } else {
    GElf_Rel entry;
    for (int i = 0; gelf_getrel(data, i, &entry) != nullptr; i++) visit(common_part(entry));
  }
}

}  // namespace ptscript::binary
