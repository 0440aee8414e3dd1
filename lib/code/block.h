// Basic blocks. They hold offsets and no addresses, so every process that maps an image shares them.
// Once published they change only through their atomic members, and any thread may use them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "binary/image.h"
#include "code/instruction.h"

namespace ptscript::code {

class Graph;
class Store;

// A place in an image.
struct Site {
  uint64_t offset = 0;
  const binary::Image* image = nullptr;
  // Room for later stages to keep what they worked out about this place, so as to do it once.
  mutable std::atomic<const void*> text = nullptr;  // the printer's
  mutable std::atomic<uint32_t> function = 0;       // the reports'
  mutable std::atomic<uint8_t> selected = 0;        // the sample selection's
  mutable std::atomic<uint8_t> role = 0;            // the call model's
  mutable std::atomic<uint8_t> probed = 0;          // the probes'
  mutable std::atomic<uint8_t> name_size = 0;       // the call indent's
  mutable std::atomic<uintptr_t> known_symbol = 0;  // plus 1

  // The symbol that it lies in, or null.
  const binary::Symbol* symbol() const {
    uintptr_t known = known_symbol.load(std::memory_order_acquire);
    if (known == 0) {
      known = reinterpret_cast<uintptr_t>(image != nullptr ? image->symbol_at(offset) : nullptr) + 1;
      known_symbol.store(known, std::memory_order_release);
    }
    return reinterpret_cast<const binary::Symbol*>(known - 1);
  }
};

struct alignas(64) Instruction {
  Site site;
  std::array<uint8_t, kMaxInstructionSize> raw{};
  uint8_t size = 0;
  Mode mode = Mode::k64;

  Bytes bytes() const { return {raw.data(), size}; }
};

struct Block;

// All of a block that the walk does not read.
struct Annex {
  alignas(64) Site start;
  const Block* block = nullptr;
  const Annex* neighbour = nullptr;  // in its graph's index
  Graph* graph = nullptr;            // null if it is not one to link from
  alignas(64) Site end;
  mutable std::atomic<const Instruction*> listing = nullptr;
  Store* store = nullptr;  // that it came from
};

// Instructions that run one after the other. Only the last may branch. The walk goes as fast as blocks stay
// in the cache, so they are small, and lie together in a Slab.
struct alignas(32) Block {
  // The blocks after the end and at the target of a direct branch, once someone went there.
  mutable std::array<std::atomic<const Block*>, 2> successors{};
  Operation last;     // how it ends
  uint8_t size = 0;   // in bytes
  uint8_t count = 0;  // of instructions; 0 with Exit::kUnreadable
  Mode mode = Mode::k64;
  bool shown = false;  // see Reading
  uint32_t home = 0;   // the same for all that start in one symbol, or in one image outside any: see Reading

  const Annex& annex() const;
  const Site& start() const { return annex().start; }  // the first instruction
  const Site& end() const { return annex().end; }      // the last one

  const Block* next() const { return successors[0].load(std::memory_order_acquire); }
  // From the first byte to the last instruction.
  uint32_t lead() const { return size - last.size; }

  std::span<const Instruction> instructions() const {
    const Instruction* known = annex().listing.load(std::memory_order_acquire);
    return {known != nullptr || count == 0 ? known : list({}), count};
  }

  // Takes the instructions apart, from `bytes` or else from the image.
  const Instruction* list(Bytes bytes) const;

  // The block of which `site` is the start, or the end.
  static const Block& starting_at(const Site& site) { return around(site, offsetof(Annex, start)); }
  static const Block& ending_at(const Site& site) { return around(site, offsetof(Annex, end)); }

 private:
  static const Block& around(const Site& site, size_t offset) {
    return *reinterpret_cast<const Annex*>(reinterpret_cast<const char*>(&site) - offset)->block;
  }
};

// Where every block lies. Its alignment lets a block find its annex with no pointer.
struct alignas(4096) Slab {
  static constexpr size_t kSize = 4096 / sizeof(Block);

  std::array<Block, kSize> blocks;
  std::array<Annex, kSize> annexes;
};

inline const Annex& Block::annex() const {
  const size_t within = reinterpret_cast<uintptr_t>(this) % alignof(Slab);
  return *reinterpret_cast<const Annex*>(reinterpret_cast<const char*>(this) + offsetof(Slab, annexes) +
                                         within * (sizeof(Annex) / sizeof(Block) - 1));
}

}  // namespace ptscript::code
