#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "print/layout.h"

namespace ptscript::print {

// The text of places that have no lasting Site to keep it at, for each layout. Finding one takes a single
// load from memory, as a rule.
template <class Text>
class PlaceTable {
 public:
  // Null until it is set. The reference lasts until the next call.
  const Text*& at(const binary::Image* image, uint64_t offset, const Layout& layout) {
    if (2 * used_ >= slots_.size()) grow();
    Slot& slot = find(image, offset, &layout);
    if (slot.layout == nullptr) {
      slot = {image, offset, &layout};
      used_++;
    }
    return slot.text;
  }

 private:
  struct Slot {
    const binary::Image* image = nullptr;
    uint64_t offset = 0;
    const Layout* layout = nullptr;  // null if the slot is free
    const Text* text = nullptr;
  };

  Slot& find(const binary::Image* image, uint64_t offset, const Layout* layout) {
    const uint64_t key =
        offset + (std::bit_cast<uintptr_t>(image) << 16) + (std::bit_cast<uintptr_t>(layout) << 24);
    for (size_t index = (key * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(slots_.size()));; index++) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.layout == nullptr || (slot.offset == offset && slot.image == image && slot.layout == layout))
        return slot;
    }
  }

  void grow() {
    for (const Slot& old :
         std::exchange(slots_, std::vector<Slot>(slots_.empty() ? 256 : 2 * slots_.size()))) {
      if (old.layout != nullptr) find(old.image, old.offset, old.layout) = old;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace ptscript::print
