#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <string>

#include "binary/elf_file.h"
#include "binary/finder.h"

namespace ptscript::binary {

// The .dwo file that holds most of a unit.
struct SplitFile {
  std::string name;  // as the unit gives it
  std::string path;  // empty if there is no such file
};

// libdw's handle on a file, for one thread at a time. It keeps no file descriptor. libdw would open
// the files that DWARF names by itself, unchecked and outside --symfs; this class stands in between.
class DwarfFile {
 public:
  // Throws an Error if the file has no readable DWARF.
  DwarfFile(const ElfFile& file, const Finder& finder);
  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;

  Dwarf* dwarf() const { return dwarf_.get(); }
  // Nothing if the unit is not split.
  std::optional<SplitFile> split_file_of(Dwarf_Die unit) const;
  // The entry that has a unit's functions as its children. With split DWARF it is in a .dwo file.
  std::optional<Dwarf_Die> contents_of(Dwarf_Die unit) const;

 private:
  using Handle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;
  static Handle begin(const ElfFile& file, const ElfReader& reader);

  const ElfFile& file_;
  const Finder& finder_;
  std::optional<ElfReader> shared_reader_;
  Handle shared_{nullptr, dwarf_end};
  ElfReader reader_;
  Handle dwarf_;
};

bool has_dwarf(const ElfFile& file);

// The file that holds the part of `file`'s DWARF that dwz moved out. Null if there is none.
std::unique_ptr<const ElfFile> shared_debug_file_of(const ElfFile& file, const Finder& finder);

// Empty if the entry, and those that it completes, have no such attribute.
const char* text_attribute(Dwarf_Die& entry, unsigned name);

}  // namespace ptscript::binary
