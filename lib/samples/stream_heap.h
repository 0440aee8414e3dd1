// The streams that wait, by time. The CPUs' clocks tick together, so equal times are the rule, and in perf
// which of them goes first follows from how its binary heap happens to stand. So this one ends each move with
// its entries where that one has them. With CYC packets there is a move every few branches, and no processor
// could predict its way, so each goes through all levels, with no branch.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace ptscript::samples {

class StreamHeap {
 public:
  static constexpr uint64_t kNever = ~uint64_t{0};

  explicit StreamHeap(size_t streams)
      : times_(2 * std::bit_ceil(streams + 2), kNever), streams_(times_.size()) {}

  // The time and the stream at the top, and the earliest time below it. kNever if there is none.
  uint64_t first_time() const { return times_[1]; }
  size_t first_stream() const { return streams_[1]; }
  uint64_t second_time() const { return std::min(times_[2], times_[3]); }

  // The entry begins at the end, and moves up past every later time.
  [[gnu::always_inline]] void push(uint64_t time, size_t stream) {
    if (time == kNever) [[unlikely]]
      return;
    uint64_t* const times = times_.data();
    size_t* const streams = streams_.data();
    for (size_t at = ++size_; at != 1; at /= 2) {
      const uint64_t above = times[at / 2];
      // Once the entry has stopped, the one above it is carried on instead, and stays where it is.
      size_t other = streams[at / 2];
      swap_if(above > time, stream, other);
      times[at] = std::max(above, time);
      time = std::min(above, time);
      streams[at] = std::exchange(stream, other);
    }
    times[1] = time;
    streams[1] = stream;
  }

  // The last entry takes the top's place, and sinks past every time that is not later. It goes the way of the
  // earlier child, or of the right one.
  [[gnu::always_inline]] void pop() {
    uint64_t* const times = times_.data();
    size_t* const streams = streams_.data();
    const size_t last = size_--;
    const uint64_t sinking = times[last];
    uint64_t time = sinking;
    size_t stream = streams[last];
    size_t at = 1;
    for (size_t rest = last - 1; (rest /= 2) != 0;) {
      const uint64_t left = times[2 * at], right = times[2 * at + 1];
      const size_t child = 2 * at + 1 - static_cast<size_t>(left < right);
      const uint64_t below = std::min(left, right);
      size_t other = streams[child];
      swap_if(below > sinking, stream, other);
      times[at] = std::min(below, time);
      time = std::max(below, time);
      streams[at] = other;
      at = child;
    }
    times[at] = time;
    streams[at] = stream;
    times[last] = kNever;
  }

 private:
  [[gnu::always_inline]] static void swap_if(bool swaps, size_t& one, size_t& other) {
    const size_t difference = (one ^ other) & -static_cast<size_t>(swaps);
    one ^= difference;
    other ^= difference;
  }

  std::vector<uint64_t> times_;  // from 1, and then kNever
  std::vector<size_t> streams_;
  uint32_t size_ = 0;
};

}  // namespace ptscript::samples
