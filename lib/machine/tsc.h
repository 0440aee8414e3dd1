#pragma once

#include <cstdint>

#include "recording/record.h"

namespace ptscript::machine {

// Converts between the time stamp counter and the recording's nanoseconds, as perf_event_mmap_page
// prescribes. Both ways round down.
class TscScale {
 public:
  TscScale() = default;
  explicit TscScale(const recording::TimeConv& conv)
      : shift_(conv.shift & 63), mult_(static_cast<uint32_t>(conv.mult)), zero_(conv.zero) {}

  bool known() const { return mult_ != 0; }
  uint64_t to_time(uint64_t tsc) const { return zero_ + static_cast<uint64_t>(Wide{tsc} * mult_ >> shift_); }
  uint64_t to_tsc(uint64_t time) const { return ticks_in(time - zero_); }
  uint64_t ticks_in(uint64_t nanoseconds) const {
    return known() ? static_cast<uint64_t>((Wide{nanoseconds} << shift_) / mult_) : 0;
  }

 private:
  using Wide = __uint128_t;

  uint64_t shift_ = 0;
  uint64_t mult_ = 0;
  uint64_t zero_ = 0;
};

}  // namespace ptscript::machine
