// The code of a scenario: assembly, made into the files that a decoder looks for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arguments.h"
#include "elf_file.h"

namespace ptscript::sim {

struct Image {
  bool is_module() const { return mapping.path.ends_with(".ko"); }
  std::string module_name() const;

  uint64_t start;  // of the code, where it runs
  std::string code;
  std::vector<ElfFile::Symbol> symbols;  // at the addresses where they run, in that order
  Mapping mapping;
  unsigned bits;
};

// A label that starts with a dot names a place for the scenario; any other one starts a function.
inline bool is_function(const ElfFile::Symbol& symbol) { return !symbol.name.starts_with('.'); }

// Assembles and links `source` as the file `path` under `root`, with the options of `code`.
Image assemble(const std::string& root, const std::string& path, const std::vector<std::string>& source,
               Arguments& options);

// Writes kallsyms, modules and kcore into `folder`, as `perf record --kcore` copies them.
void write_kcore_folder(const std::string& folder, const std::vector<Image>& kernel_images);

}  // namespace ptscript::sim
