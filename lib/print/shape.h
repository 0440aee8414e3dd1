// What the printer needs to know of a layout, as bits. Given a shape as a constant, the compiler drops all
// that such a line does not need, so the one formatter is compiled for each of the common ones.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "print/layout.h"

namespace ptscript::print {

using Shape = uint32_t;

struct Shapes {
  enum : Shape {
    kNames = 1 << 0,  // these four are also the parts of a place's text
    kLine = 1 << 1,
    kInstruction = 1 << 2,
    kFunction = 1 << 3,  // for callindent,
    kFile = 1 << 4,      // which shows the file too if nothing else does
    kHidden = 1 << 5,
    kKeeps = 1 << 6,
    kIsBranch = 1 << 7,
    kFlags = 1 << 8,
    kIp = 1 << 9,
    kTarget = 1 << 10,
    kLead = 1 << 11,
    kMiddle = 1 << 12,
    kTail = 1 << 13,
    kBelow = 1 << 14,
    kUnknown = 1 << 15,  // stands alone
  };

  static constexpr Shape kBranch = kKeeps | kIp | kTarget | kIsBranch;
  static constexpr Shape kSource = kKeeps | kIp | kIsBranch | kNames;
  static constexpr Shape kCall = kKeeps | kIsBranch | kNames | kFunction | kFile;
  static constexpr std::array kOfBranches = {kBranch | kNames, kBranch | kNames | kFlags, kSource | kFlags,
                                             kSource | kLine, kBranch};
  static constexpr std::array kOfCalls = {kCall, kCall | kFlags};
  static constexpr std::array<Shape, 1> kOfInstructions = {kKeeps | kIp | kNames | kInstruction};

  static Shape of(const Layout& layout);

  // Calls `use` with an integral_constant: `shape` if it is in one of the lists, or else kUnknown.
  template <const auto&... kLists, class Use>
  [[gnu::always_inline]] static void as_constant(Shape shape, Use use) {
    if (!(is_among<kLists>(shape, use) || ...)) use(std::integral_constant<Shape, kUnknown>());
  }

 private:
  template <const auto& kShapes, size_t kIndex = 0, class Use>
  [[gnu::always_inline]] static bool is_among(Shape shape, Use use) {
    if constexpr (kIndex == kShapes.size()) {
      return false;
    } else {
      if (shape != kShapes[kIndex]) return is_among<kShapes, kIndex + 1>(shape, use);
      use(std::integral_constant<Shape, kShapes[kIndex]>());
      return true;
    }
  }
};

}  // namespace ptscript::print
