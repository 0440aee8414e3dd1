#pragma once

#include "samples/sample.h"

namespace ptscript::samples {

// Lays out the callindent column. What follows the names moves right as soon as one is too long, and back
// only reluctantly.
class Indenter {
 public:
  // For a branch, with the depth of the stack after it. The width is the least that holds its name, or 0.
  [[gnu::always_inline]] static Indent measure(const Sample& sample, size_t depth) {
    const auto [site, address] = function_of(sample);
    const uint32_t name = site != nullptr ? name_size(*site) : 0;
    if (name == 0 && address == 0) return {};
    const auto before =
        static_cast<uint32_t>(kStep * (depth + ((sample.flags & code::flag::kReturn) != 0 ? 1 : 0)));
    return {before, before + (name != 0 ? name : kAddressWidth)};
  }

  // Takes the measure of each branch that is printed, in order. One without a width changes nothing.
  [[gnu::always_inline]] Indent pad(Indent measured) {
    const uint32_t fitted = (measured.width + kStep + kColumn - 1) / kColumn * kColumn;
    const uint32_t slack = measured.width != 0 ? kSlack : ~0U;
    width_ = width_ - measured.width > slack ? fitted : width_;  // it wraps if the name is too long
    return {measured.before, width_};
  }

 private:
  static constexpr uint32_t kStep = 4, kColumn = 32, kSlack = 52, kAddressWidth = 16;

  // 0 if it has no symbol.
  static uint32_t name_size(const code::Site& site) {
    if (const uint8_t known = site.name_size.load(std::memory_order_relaxed); known != 0) [[likely]]
      return known - 1;
    const size_t size = site.symbol() != nullptr ? site.symbol()->name().size() : 0;
    if (size < 255) site.name_size.store(size + 1, std::memory_order_relaxed);
    return size;
  }

  uint32_t width_ = 0;
};

}  // namespace ptscript::samples
