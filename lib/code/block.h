// Basic blocks. They hold offsets and no addresses, so every process that maps an image shares them.
// Once published they change only through their atomic members, and any thread may use them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>

#include "base/arena.h"
#include "binary/image.h"
#include "code/instruction.h"

namespace ptscript::code {

// The memory of blocks and their instructions. They lie in the order in which they first ran, which is much
// the order in which they will run again. Thread-safe.
class Store {
 public:
  template <class T>
  std::span<T> make(size_t count) {
    const std::lock_guard lock(mutex_);
    return arena_.make<T>(count);
  }
  // A number for each key, from 1.
  uint32_t number(const void* key) {
    const std::lock_guard lock(mutex_);
    return numbers_.try_emplace(key, numbers_.size() + 1).first->second;
  }

 private:
  std::mutex mutex_;
  Arena arena_;
  std::unordered_map<const void*, uint32_t> numbers_;
};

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

// Instructions that run one after the other. Only the last may branch. All that the walk reads is in the
// first cache line.
struct alignas(64) Block {
  // The blocks after the end and at the target of a direct branch, once someone went there.
  mutable std::array<std::atomic<const Block*>, 2> successors{};
  Operation last;     // how it ends
  uint16_t size = 0;  // in bytes
  uint8_t count = 0;  // of instructions; 0 with Exit::kUnreadable
  Mode mode = Mode::k64;
  uint32_t home = 0;  // the same for all that start in one symbol, or in one image outside any: see Reading
  Site start;         // the first instruction
  Site end;           // the last one
  mutable std::atomic<const Instruction*> listing = nullptr;
  Store* store = nullptr;  // that it came from

  const Block* next() const { return successors[0].load(std::memory_order_acquire); }
  // From the first byte to the last instruction.
  uint32_t lead() const { return size - last.size; }

  std::span<const Instruction> instructions() const {
    const Instruction* known = listing.load(std::memory_order_acquire);
    return {known != nullptr || count == 0 ? known : list({}), count};
  }

  // Takes the instructions apart, from `bytes` or else from the image.
  const Instruction* list(Bytes bytes) const;

  // The block of which `site` is the start, or the end.
  static const Block& starting_at(const Site& site) { return around(site, offsetof(Block, start)); }
  static const Block& ending_at(const Site& site) { return around(site, offsetof(Block, end)); }

 private:
  static const Block& around(const Site& site, size_t offset) {
    return *reinterpret_cast<const Block*>(reinterpret_cast<const char*>(&site) - offset);
  }
};

}  // namespace ptscript::code
