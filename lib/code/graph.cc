#include "code/graph.h"

#include <algorithm>

namespace ptscript::code {

constexpr unsigned kPageBits = 10;

const Instruction* Block::list(Bytes bytes) const {
  std::array<uint8_t, kMaxBlockRoom + kLookahead> buffer{};
  if (bytes.empty()) bytes = {buffer.data(), start.image->read(start.offset, {buffer.data(), size})};
  const std::span<Instruction> fresh = store->make<Instruction>(count);
  size_t at = 0;
  for (Instruction& instruction : fresh) {
    instruction.site.image = start.image;
    instruction.site.offset = start.offset + at;
    instruction.mode = mode;
    instruction.size = decode_leniently(bytes.subspan(at), mode).value_or(Operation{}).size;
    std::copy_n(bytes.subspan(at).begin(), instruction.size, instruction.raw.begin());
    at += instruction.size;
  }
  const Instruction* earlier = nullptr;
  return listing.compare_exchange_strong(earlier, fresh.data()) ? fresh.data() : earlier;
}

const Block& Graph::build(uint64_t offset, Bytes bytes, size_t room) const {
  Block& block = store_.make<Block>(1).front();
  block.store = &store_;
  block.mode = mode_;
  block.last.exit = Exit::kUnreadable;
  while (block.size < room) {
    const std::optional<Operation> operation =
        (reading_.lenient ? decode_leniently : decode)(bytes.subspan(block.size), mode_);
    if (!operation) break;
    block.last = *operation;
    block.size += operation->size;
    block.count++;
    if (operation->exit != Exit::kNone) break;
  }
  block.start.image = block.end.image = &image_;
  block.start.offset = offset;
  block.end.offset = offset + block.lead();
  if (reading_.homes) {
    const void* symbol = block.start.symbol();
    block.home = store_.number(symbol != nullptr ? symbol : &image_);
  }
  return block;
}

// Threads meet new code at the same time, so no lock is held while it is decoded. The first to finish wins.
const Block& Graph::block_at(uint64_t offset) {
  Shard& shard = shards_[(offset >> kPageBits) % shards_.size()];
  std::unique_lock lock(shard.mutex);
  auto& page = shard.pages[offset >> kPageBits];
  for (const Block* built = nullptr;; lock.lock()) {
    const auto place =
        std::ranges::partition_point(page, [&](const auto& entry) { return entry.first < offset; });
    if (place != page.end() && place->first == offset) return *place->second;
    if (built != nullptr) return *page.emplace(place, offset, built)->second;
    lock.unlock();
    std::array<uint8_t, kMaxBlockRoom + kLookahead> bytes;
    built = &build(offset, {bytes.data(), image_.read(offset, bytes)}, kMaxBlockRoom);
  }
}

const Block& Graph::variant_at(uint64_t offset, std::vector<uint8_t> bytes, size_t room) {
  const std::lock_guard lock(variants_mutex_);
  auto& [key, block] = *variants_.try_emplace({offset, room, std::move(bytes)}).first;
  if (block == nullptr) {
    block = &build(offset, std::get<2>(key), room);
    if (block->count != 0) block->list(std::get<2>(key));
  }
  return *block;
}

Graph& Graphs::of(const binary::Image& image, Mode mode) {
  const std::lock_guard lock(mutex_);
  return graphs_.try_emplace({&image, mode}, image, mode, reading_, store_).first->second;
}

const Block& Graphs::misplaced(const Block& block, const binary::Image* image, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const Block*& known = misplaced_[{&block, image, offset}];
  if (known != nullptr) return *known;
  Block& copy = store_.make<Block>(1).front();
  copy.store = &store_;
  copy.last = block.last;
  copy.size = block.last.size;
  copy.count = 1;
  copy.mode = block.mode;
  copy.start.image = copy.end.image = image;
  copy.start.offset = copy.end.offset = offset;
  copy.list(block.instructions().back().bytes());
  return *(known = &copy);
}

}  // namespace ptscript::code
