// A call into another file goes to a slot in the PLT, a stub that jumps through an entry of the GOT,
// which the loader fills in. Slots have no symbols. What names one is the relocation of its entry:
// JUMP_SLOT and GLOB_DAT give the imported symbol, and IRELATIVE gives the address of an IFUNC's
// resolver. The header of .plt jumps through an entry that has no relocation.
#pragma once

#include <string>
#include <unordered_map>

#include "binary/elf_file.h"
#include "binary/layout.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

// `list` must hold the file's own symbols already, for the names of resolvers.
void add_plt_symbols(SymbolList& list, const ElfFile& file, const Layout& layout, Demangling demangling);

// The symbols whose addresses the loader puts in the GOT, by the address of the entry.
using Imports = std::unordered_map<uint64_t, std::string>;
Imports read_imports(const ElfFile& file, const Layout& layout);

}  // namespace ptscript::binary
