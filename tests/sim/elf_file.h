#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ptscript::sim {

// What the simulator needs of an ELF file. It is read here and not by lib/binary, so that a fault
// there cannot cancel itself out in the tests.
struct ElfFile {
  struct Segment {
    uint64_t address, offset, size;
  };
  struct Symbol {
    std::string name;
    uint64_t address;
  };

  // Nothing if `path` is no ELF file.
  static std::optional<ElfFile> read(const std::string& path);

  unsigned bits = 64;
  bool relocatable = false;
  std::string build_id;
  std::vector<Segment> code;
  std::vector<Symbol> symbols;  // those in a section
};

inline constexpr uint64_t kPageSize = 4096;

// A range of addresses at which a file's code can be run.
struct Mapping {
  // The pages that a loader maps for `segment` when it adds `bias` to the file's addresses.
  static Mapping of(const ElfFile::Segment& segment, uint64_t bias) {
    const uint64_t lead = segment.offset % kPageSize;
    return {segment.address + bias - lead, (lead + segment.size + kPageSize - 1) & -kPageSize,
            segment.offset - lead};
  }

  bool contains(uint64_t address) const { return address - start < size; }
  bool overlaps(const Mapping& other) const { return contains(other.start) || other.contains(start); }
  uint64_t offset_of(uint64_t address) const { return address - start + offset; }
  bool anonymous() const { return path == "//anon"; }

  uint64_t start = 0, size = 0, offset = 0;
  std::string path = "//anon";
  std::string build_id;
};

}  // namespace ptscript::sim
