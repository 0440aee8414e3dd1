#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ptscript::binary {

class ElfFile;
class Layout;

// What a file's exception tables say of its code. Stripping leaves them alone. All in offsets.
class LandingPads {
 public:
  // A damaged table costs a note, and what it held.
  LandingPads(const ElfFile& file, const Layout& layout);

  // Whether the unwinder may resume a function at `offset`.
  bool contains(uint64_t offset) const;
  // Where it resumes the function if an exception comes out of the call at `offset`.
  std::optional<uint64_t> of_call(uint64_t offset) const;
  // The start of the function, or of its cold part, that holds `offset`.
  std::optional<uint64_t> function_at(uint64_t offset) const;

 private:
  class Reader;
  struct Range {
    uint64_t start;
    uint64_t size;
    uint64_t value;
  };
  static std::optional<uint64_t> find(const std::vector<Range>& ranges, uint64_t offset);

  std::vector<Range> functions_;  // all three in order
  std::vector<Range> calls_;
  std::vector<uint64_t> pads_;
};

}  // namespace ptscript::binary
