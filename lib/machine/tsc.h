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
  // The first tick whose time is `time` or later.
  uint64_t first_tsc_at(uint64_t time) const {
    if (static_cast<int64_t>(time - zero_) <= 0) return 0;
    const uint64_t tsc = to_tsc(time);
    return to_time(tsc) < time ? tsc + 1 : tsc;
  }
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
