#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "code/block.h"

namespace ptscript::code {

// How code is read.
struct Reading {
  bool lenient = false;  // see decode_leniently
  bool homes = false;    // fill in Block::home, which needs the symbols
};

// The blocks of one image, read in one mode. Each is decoded once, and lives as long as the graph.
// Thread-safe.
class Graph {
 public:
  Graph(const binary::Image& image, Mode mode, Reading reading, Store& store)
      : image_(image), mode_(mode), reading_(reading), store_(store) {}

  // The block that the image has at `offset`.
  const Block& block_at(uint64_t offset);

  // A block at `offset` whose code is not simply the image's: it is patched, or another mapping begins
  // `room` bytes on. It is decoded from `bytes`, and takes the instructions that start within `room`.
  const Block& variant_at(uint64_t offset, std::vector<uint8_t> bytes, size_t room);

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    // By the page of code, since blocks that are looked up together lie together; then in order.
    std::unordered_map<uint64_t, std::vector<std::pair<uint64_t, const Block*>>> pages;
  };

  const Block& build(uint64_t offset, Bytes bytes, size_t room) const;

  const binary::Image& image_;
  Mode mode_;
  Reading reading_;
  Store& store_;
  std::array<Shard, 32> shards_;
  std::mutex variants_mutex_;
  std::map<std::tuple<uint64_t, size_t, std::vector<uint8_t>>, const Block*> variants_;
};

// Every image's graphs. Thread-safe.
class Graphs {
 public:
  explicit Graphs(Reading reading) : reading_(reading) {}

  Graph& of(const binary::Image& image, Mode mode);
  // A copy of `block` that claims to end at another place, in no image if `image` is null.
  const Block& misplaced(const Block& block, const binary::Image* image, uint64_t offset);

 private:
  Reading reading_;
  Store store_;
  std::mutex mutex_;
  std::map<std::pair<const binary::Image*, Mode>, Graph> graphs_;
  std::map<std::tuple<const Block*, const binary::Image*, uint64_t>, const Block*> misplaced_;
};

// The mode that an image was built for.
inline Mode native_mode(const binary::Image& image) {
  return image.architecture().bits == 32 ? Mode::k32 : Mode::k64;
}

// A block ends after this many bytes, branch or not, so that its count fits a byte.
inline constexpr size_t kMaxBlockRoom = 224;
// An instruction that starts within that room is decoded from this many bytes at most.
inline constexpr size_t kLookahead = 32;

}  // namespace ptscript::code
