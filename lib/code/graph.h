#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <tuple>
#include <vector>

#include "code/store.h"

namespace ptscript::code {

// How code is read.
struct Reading {
  bool lenient = false;  // see decode_leniently
  bool homes = false;    // fill in Block::home, which needs the symbols
  // Gives Block::shown: whether the block's branch is to have a step each time that it is taken.
  std::function<bool(const Block&)> shows;
};

// The part of an image that a mapping shows.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;

  auto operator<=>(const Extent&) const = default;
  bool holds(uint64_t start, uint64_t length) const {
    return start - offset < size && length <= size - (start - offset);
  }
};

// The blocks of one extent of an image, read in one mode. Each is decoded once, and lives as long as the
// graph. No link leaves the extent, so the walk can follow one without asking where its mapping ends.
// Thread-safe.
class Graph {
 public:
  // With an empty extent, it has blocks from all over the image, and no links.
  Graph(const binary::Image& image, Mode mode, Extent extent, const Reading& reading, Store& store);

  // The block that the image has at `offset`, which is in the extent. It may run past the end of that.
  const Block& block_at(uint64_t offset, Supply& supply);

  // Sets one of the successors of `from`, and returns it. Null if there can be no such link.
  static const Block* link(const Block& from, bool taken, Supply& supply);

  // A block at `offset` whose code is not simply the image's: it is patched, or another mapping begins
  // `room` bytes on. It is decoded from `bytes`, and takes the instructions that start within `room`.
  const Block& variant_at(uint64_t offset, std::vector<uint8_t> bytes, size_t room, Supply& supply);

 private:
  std::atomic<void*>& bucket_of(uint64_t offset);
  Annex& build(uint64_t offset, Bytes bytes, size_t room, Supply& supply) const;

  const binary::Image& image_;
  Mode mode_;
  Extent extent_;
  const Reading& reading_;
  Store& store_;
  unsigned levels_;
  std::atomic<void*> root_ = nullptr;
  std::mutex variants_mutex_;
  std::map<std::tuple<uint64_t, size_t, std::vector<uint8_t>>, const Block*> variants_;
};

// Every image's graphs. Thread-safe.
class Graphs {
 public:
  explicit Graphs(Reading reading);

  Graph& of(const binary::Image& image, Mode mode, Extent extent);
  Supply supply() { return Supply(store_); }
  // Stands for every address at which nothing is mapped.
  const Block& nowhere() const { return *nowhere_; }
  // A copy of `block` that claims to end at another place, in no image if `image` is null.
  const Block& misplaced(const Block& block, const binary::Image* image, uint64_t offset);

 private:
  Reading reading_;
  Store store_;
  std::mutex mutex_;
  Supply supply_{store_};
  const Block* nowhere_;
  std::map<std::pair<const binary::Image*, Mode>, std::map<Extent, Graph*>> extents_;
  std::deque<Graph> graphs_;
  std::map<std::tuple<const Block*, const binary::Image*, uint64_t>, const Block*> misplaced_;
};

// The mode that an image was built for.
inline Mode native_mode(const binary::Image& image) {
  return image.architecture().bits == 32 ? Mode::k32 : Mode::k64;
}

// A block ends after this many bytes, branch or not, so that its size fits a byte.
inline constexpr size_t kMaxBlockRoom = 224;
// An instruction that starts within that room is decoded from this many bytes at most.
inline constexpr size_t kLookahead = 32;

}  // namespace ptscript::code
