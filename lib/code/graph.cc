#include "code/graph.h"

#include <algorithm>
#include <bit>

namespace ptscript::code {
namespace {

// A graph's index is a radix tree, which needs no lock. Each leaf lists the blocks of 64 bytes of code.
constexpr unsigned kBucketBits = 6;
constexpr unsigned kNodeBits = 4;
using Node = std::array<std::atomic<void*>, 1 << kNodeBits>;

// Each patch of the kernel splits a mapping, and the code in the new extents is decoded afresh. Past both of
// these bounds, new extents share one graph that has no links.
constexpr size_t kFewExtents = 16;
constexpr size_t kMuchMemory = 64 << 20;

static_assert(sizeof(Block) == 32 && kMaxBlockRoom + kMaxInstructionSize <= UINT8_MAX);

}  // namespace

const Instruction* Block::list(Bytes bytes) const {
  std::array<uint8_t, kMaxBlockRoom + kLookahead> buffer{};
  if (bytes.empty()) bytes = {buffer.data(), start().image->read(start().offset, {buffer.data(), size})};
  const std::span<Instruction> fresh = annex().store->make<Instruction>(count);
  size_t at = 0;
  for (Instruction& instruction : fresh) {
    instruction.site.image = start().image;
    instruction.site.offset = start().offset + at;
    instruction.mode = mode;
    instruction.size = decode_leniently(bytes.subspan(at), mode).value_or(Operation{}).size;
    std::copy_n(bytes.subspan(at).begin(), instruction.size, instruction.raw.begin());
    at += instruction.size;
  }
  const Instruction* earlier = nullptr;
  return annex().listing.compare_exchange_strong(earlier, fresh.data()) ? fresh.data() : earlier;
}

Graph::Graph(const binary::Image& image, Mode mode, Extent extent, const Reading& reading, Store& store)
    : image_(image),
      mode_(mode),
      extent_(extent),
      reading_(reading),
      store_(store),
      levels_((std::bit_width((extent.size - 1) >> kBucketBits) + kNodeBits - 1) / kNodeBits) {}

Annex& Graph::build(uint64_t offset, Bytes bytes, size_t room, Supply& supply) const {
  auto [block, annex] = supply.take();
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
  annex.start.image = annex.end.image = &image_;
  annex.start.offset = offset;
  annex.end.offset = offset + block.lead();
  if (reading_.homes) {
    const void* symbol = annex.start.symbol();
    block.home = store_.number(symbol != nullptr ? symbol : &image_);
  }
  block.shown = reading_.shows && reading_.shows(block);
  return annex;
}

std::atomic<void*>& Graph::bucket_of(uint64_t offset) {
  const uint64_t key = (offset - extent_.offset) >> kBucketBits;
  std::atomic<void*>* slot = &root_;
  for (unsigned level = levels_; level-- != 0;) {
    void* node = slot->load(std::memory_order_acquire);
    if (node == nullptr) {
      void* fresh = store_.make<Node>(1).data();
      if (slot->compare_exchange_strong(node, fresh)) node = fresh;
    }
    slot = &(*static_cast<Node*>(node))[(key >> level * kNodeBits) % (1 << kNodeBits)];
  }
  return *slot;
}

// Threads meet new code at the same time. The first to finish a block wins.
const Block& Graph::block_at(uint64_t offset, Supply& supply) {
  std::atomic<void*>& bucket = bucket_of(offset);
  void* first = bucket.load(std::memory_order_acquire);
  Annex* built = nullptr;
  do {
    for (const auto* known = static_cast<const Annex*>(first); known != nullptr; known = known->neighbour) {
      if (known->start.offset == offset) return *known->block;
    }
    if (built == nullptr) {
      std::array<uint8_t, kMaxBlockRoom + kLookahead> bytes;
      built = &build(offset, {bytes.data(), image_.read(offset, bytes)}, kMaxBlockRoom, supply);
      if (built->block->count != 0 && extent_.holds(offset, built->block->size)) built->graph = this;
    }
    built->neighbour = static_cast<const Annex*>(first);
  } while (!bucket.compare_exchange_strong(first, built));
  return *built->block;
}

const Block* Graph::link(const Block& from, bool taken, Supply& supply) {
  Graph* graph = from.annex().graph;
  const uint64_t offset = from.start().offset + from.size + (taken ? from.last.displacement : 0);
  if (graph == nullptr || !graph->extent_.holds(offset, 1)) return nullptr;
  const Block& block = graph->block_at(offset, supply);
  if (block.annex().graph == nullptr) return nullptr;
  from.successors[taken ? 1 : 0].store(&block, std::memory_order_release);
  return &block;
}

const Block& Graph::variant_at(uint64_t offset, std::vector<uint8_t> bytes, size_t room, Supply& supply) {
  const std::lock_guard lock(variants_mutex_);
  auto& [key, block] = *variants_.try_emplace({offset, room, std::move(bytes)}).first;
  if (block == nullptr) {
    block = build(offset, std::get<2>(key), room, supply).block;
    if (block->count != 0) block->list(std::get<2>(key));
  }
  return *block;
}

Graphs::Graphs(Reading reading) : reading_(std::move(reading)) {
  Block& block = supply_.take().first;
  block.last.exit = Exit::kUnreadable;
  nowhere_ = &block;
}

Graph& Graphs::of(const binary::Image& image, Mode mode, Extent extent) {
  const std::lock_guard lock(mutex_);
  std::map<Extent, Graph*>& extents = extents_[{&image, mode}];
  const auto graph_of = [&](Extent own) {
    Graph*& graph = extents[own];
    return graph != nullptr ? graph : graph = &graphs_.emplace_back(image, mode, own, reading_, store_);
  };
  if (extents.size() >= kFewExtents && store_.used() >= kMuchMemory)
    return *extents.try_emplace(extent, graph_of({})).first->second;
  return *graph_of(extent);
}

const Block& Graphs::misplaced(const Block& block, const binary::Image* image, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const Block*& known = misplaced_[{&block, image, offset}];
  if (known != nullptr) return *known;
  auto [copy, annex] = supply_.take();
  copy.last = block.last;
  copy.size = block.last.size;
  copy.count = 1;
  copy.mode = block.mode;
  annex.start.image = annex.end.image = image;
  annex.start.offset = annex.end.offset = offset;
  copy.list(block.instructions().back().bytes());
  return *(known = &copy);
}

}  // namespace ptscript::code
