#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "binary/elf_file.h"
#include "binary/layout.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

// Adds those symbols of `file` that perf uses, from its table of that type: SHT_SYMTAB or SHT_DYNSYM.
// The file may be a debug file, whose own offsets mean nothing: `layout` is that of the code.
void add_elf_symbols(SymbolList& list, const ElfFile& file, uint32_t type, const Layout& layout,
                     Demangling demangling, bool is_kernel);

// The value of a symbol in .symtab.
std::optional<uint64_t> symbol_value(const ElfFile& file, std::string_view name);

// Whether a name in the kernel's symbols is only the assembler's or the patcher's bookkeeping.
bool is_kernel_bookkeeping(std::string_view name);

}  // namespace ptscript::binary
