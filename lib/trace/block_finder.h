#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tuple>

#include "trace/trace.h"

namespace ptscript::trace {

// The addresses within which the links between blocks hold: a mapping ends somewhere, and its image
// does not know where.
struct Reach {
  uint64_t start = 0;
  uint64_t size = 0;

  bool covers(uint64_t ip, const code::Block& block) const {
    return ip - start < size && ip - start + block.size <= size;
  }
};

// Finds the block at an address of a thread. One for each walker.
class BlockFinder {
 public:
  struct Found {
    const code::Block* block;
    Reach reach;  // empty if the block is not one to link to or from
  };

  explicit BlockFinder(const Trace& trace);

  // `mode` is the one that the trace gave, if any. A guest's code is never found: it is not the host's.
  // Returns whether that is another view than before.
  bool look_through(const machine::ThreadView& thread, std::optional<code::Mode> mode, bool guest);

  [[gnu::always_inline]] Found find(uint64_t ip) {
    Entry& entry = cache_[(ip ^ ip >> kCacheBits) & (kCacheSize - 1)];
    if (entry.ip != ip || entry.view != view_) [[unlikely]]
      fill(entry, ip);
    return {entry.block, {entry.reach_start, entry.reach_size}};
  }

 private:
  static constexpr size_t kCacheBits = 14;
  static constexpr size_t kCacheSize = size_t{1} << kCacheBits;

  struct Entry {
    uint64_t ip;
    const code::Block* block;
    uint64_t reach_start;
    uint32_t reach_size;
    uint32_t view;  // 0 if the entry is empty
  };

  void fill(Entry& entry, uint64_t ip);
  code::Graph& graph_of(const binary::Image& image);

  std::unique_ptr<Entry[], void (*)(void*)> cache_;
  uint32_t view_ = 0;
  const Trace& trace_;
  machine::ThreadView thread_;
  std::optional<code::Mode> mode_;
  std::map<std::tuple<machine::AddressSpace, machine::AddressSpace, std::optional<code::Mode>>, uint32_t>
      views_;
  std::map<std::pair<const binary::Image*, std::optional<code::Mode>>, code::Graph*> graphs_;
};

}  // namespace ptscript::trace
