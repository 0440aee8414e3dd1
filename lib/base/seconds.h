#pragma once

#include <cstdint>

namespace ptscript {

// In nanoseconds, the unit of a recording's times.
inline constexpr uint64_t kSecond = 1'000'000'000;

}  // namespace ptscript
