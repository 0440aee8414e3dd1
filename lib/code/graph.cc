#include "code/graph.h"

#include <algorithm>

namespace ptscript::code {

const Instruction* Block::list(Bytes bytes) const {
  std::array<uint8_t, kMaxBlockRoom + kLookahead> buffer{};
  if (bytes.empty()) bytes = {buffer.data(), start.image->read(start.offset, {buffer.data(), size})};
  auto* fresh = new Instruction[count];
  size_t at = 0;
  for (Instruction& instruction : std::span(fresh, count)) {
    instruction.site.image = start.image;
    instruction.site.offset = start.offset + at;
    instruction.mode = mode;
    instruction.size = decode(bytes.subspan(at), mode).value_or(Operation{}).size;
    std::copy_n(bytes.subspan(at).begin(), instruction.size, instruction.raw.begin());
    at += instruction.size;
  }
  const Instruction* earlier = nullptr;
  if (listing.compare_exchange_strong(earlier, fresh)) return fresh;
  delete[] fresh;
  return earlier;
}

void Graph::build(Block& block, uint64_t offset, Bytes bytes, size_t room) const {
  block.mode = mode_;
  block.last.exit = Exit::kUnreadable;
  while (block.size < room) {
    const std::optional<Operation> operation = decode(bytes.subspan(block.size), mode_);
    if (!operation) break;
    block.last = *operation;
    block.size += operation->size;
    block.count++;
    if (operation->exit != Exit::kNone) break;
  }
  block.start.image = block.end.image = &image_;
  block.start.offset = offset;
  block.end.offset = offset + block.lead();
}

const Block& Graph::block_at(uint64_t offset) {
  Shard& shard = shards_[(offset ^ offset >> 5) % shards_.size()];
  const std::lock_guard lock(shard.mutex);
  const auto [entry, is_new] = shard.blocks.try_emplace(offset);
  if (is_new) {
    std::array<uint8_t, kMaxBlockRoom + kLookahead> bytes;
    build(entry->second, offset, {bytes.data(), image_.read(offset, bytes)}, kMaxBlockRoom);
  }
  return entry->second;
}

const Block& Graph::variant_at(uint64_t offset, std::vector<uint8_t> bytes, size_t room) {
  const std::lock_guard lock(variants_mutex_);
  const auto [entry, is_new] = variants_.try_emplace({offset, room, std::move(bytes)});
  if (is_new) {
    const Bytes kept = std::get<2>(entry->first);
    build(entry->second, offset, kept, room);
    entry->second.list(kept);
  }
  return entry->second;
}

Graph& Graphs::of(const binary::Image& image, Mode mode) {
  const std::lock_guard lock(mutex_);
  return graphs_.try_emplace({&image, mode}, image, mode).first->second;
}

const Block& Graphs::misplaced(const Block& block, const binary::Image* image, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = misplaced_.try_emplace({&block, image, offset});
  Block& copy = entry->second;
  if (!is_new) return copy;
  copy.last = block.last;
  copy.size = block.last.size;
  copy.count = 1;
  copy.mode = block.mode;
  copy.start.image = copy.end.image = image;
  copy.start.offset = copy.end.offset = offset;
  copy.list(block.instructions().back().bytes());
  return copy;
}

}  // namespace ptscript::code
