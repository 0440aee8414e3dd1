#include "print/data_source.h"

#include <array>

#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr size_t kLongest = 99;  // perf's buffer cuts the text there

// The fields have the same place in the number in either byte order.
struct Source {
  uint64_t word;
  uint64_t bits(unsigned first, unsigned width) const {
    return recording::bit_field(word, first, width, false);
  }
};

// The names of the bits that are set, joined by " or ". A bit with an empty name does not count.
std::string any_of(uint64_t bits, Names names) {
  std::string text;
  for (const std::string_view name : names) {
    if ((bits & 1) != 0 && !name.empty()) append(text, "{}{}", text.empty() ? "" : " or ", name);
    bits >>= 1;
  }
  return text;
}

std::string_view first_of(uint64_t bits, Names names) { return name_at(names, std::countr_zero(bits), "No"); }

std::string or_unknown(const std::string& text) { return text.empty() ? "N/A" : text; }

// A level is given as a number by newer kernels, and as bits by older ones.
std::string level(Source source) {
  static constexpr auto kLevels = std::to_array<std::string_view>(
      {"", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "Unknown level 7", "Uncached", "CXL", "I/O",
       "Any cache", "LFB/MAB", "RAM", "PMEM"});
  static constexpr auto kHops = std::to_array<std::string_view>(
      {"", "core, same node ", "node, same socket ", "socket, same board ", "board "});
  const uint64_t bits = source.bits(5, 14);
  const std::string_view outcome = (bits & 2) != 0 ? "hit" : (bits & 4) != 0 ? "miss" : "";
  if (const std::string_view name = name_at(kLevels, source.bits(33, 4)); !name.empty()) {
    return fmt::format("{}{}{} {}", source.bits(37, 1) != 0 ? "Remote " : "",
                       name_at(kHops, source.bits(43, 3)), name, outcome);
  }
  const std::string names = any_of(
      bits >> 3, {"L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)",
                  "Remote Cache (1 hop)", "Remote Cache (2 hops)", "I/O", "Uncached"});
  return names.empty() ? "N/A" : fmt::format("{} {}", names, outcome);
}

std::string snoop(Source source) {
  return or_unknown(any_of(source.bits(19, 5) | source.bits(38, 2) << 5,
                           {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"}));
}

std::string tlb(Source source) {
  const uint64_t bits = source.bits(26, 7);
  return or_unknown(any_of(bits, {"N/A", "", "", "L1", "L2", "Walker", "Fault"})) +
         ((bits & 2) != 0 ? " hit" : "") + ((bits & 4) != 0 ? " miss" : "");
}

std::string blocked(Source source) {
  const uint64_t bits = source.bits(40, 3);
  if (bits == 0 || (bits & 1) != 0) return " N/A";
  return std::string((bits & 2) != 0 ? " Data" : "") + ((bits & 4) != 0 ? " Addr" : "");
}

}  // namespace

std::string data_source_text(uint64_t source) {
  const Source fields{source};
  return fmt::format("{:16x} |OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}", source,
                     first_of(fields.bits(0, 5), {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"}), level(fields),
                     snoop(fields), tlb(fields), first_of(fields.bits(24, 2), {"N/A", "Yes"}),
                     blocked(fields))
      .substr(0, kLongest);
}

}  // namespace ptscript::print
