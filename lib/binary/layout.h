// A byte of an ELF image has three positions: its offset in the image, its virtual address in the
// file's symbols and DWARF, and its offset in the file. Linkers differ in how these relate: GNU ld
// keeps address and file offset equal for code, while lld and mold pack segments in the file and give
// each a distance of its own. So every conversion goes through the segment that holds the byte.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/elf_file.h"

namespace ptscript::binary {

// The address that a module's code is given in its DWARF, where 0 stands for discarded code.
inline constexpr uint64_t kModuleAddress = 0x10000;

class Layout {
 public:
  struct Extent {
    uint64_t offset = 0;
    uint64_t address = 0;
    uint64_t file_offset = 0;
    uint64_t file_size = 0;
    uint64_t memory_size = 0;
    size_t section = 0;  // of a module, whose symbols count from the start of their section
    bool is_code = false;
  };

  Layout() = default;
  // A mapped file: offsets are the file's.
  static Layout of_mapped_file(const ElfFile& file);
  // A kernel or a kcore: offsets are addresses, moved by `slide`.
  static Layout of_kernel(const ElfFile& file, uint64_t slide);
  // The code of a kernel module that was loaded at `start`.
  static Layout of_module(const ElfFile& file, uint64_t start);

  // The one whose bytes in the file hold `offset`, or null.
  const Extent* extent_at(uint64_t offset) const;
  std::optional<uint64_t> address_of(uint64_t offset) const;
  std::optional<uint64_t> file_offset_of(uint64_t offset) const;
  std::optional<uint64_t> offset_of(uint64_t address) const;
  // Where a symbol of `section` with that value lies.
  std::optional<uint64_t> offset_of(const Section& section, uint64_t value) const;
  // Memory that starts as zeros has no place in the file, and the offsets that it gets may be those of code.
  bool is_zeros_over_code(uint64_t address, uint64_t size) const;

  // Reads the bytes of `file` that lie at `offset`, as far as their extent goes.
  size_t read(const ElfFile& file, uint64_t offset, std::span<uint8_t> into) const;

 private:
  void add(const Extent& extent);

  std::vector<Extent> extents_;
  bool by_section_ = false;
};

}  // namespace ptscript::binary
