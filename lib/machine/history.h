#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace ptscript::machine {

// A point in the order of the side band. The low bits leave room, between any two records, for the
// changes that a jitdump file tells of.
using Moment = uint64_t;
inline constexpr Moment kLastMoment = ~Moment{0};
constexpr Moment moment_after(uint64_t ordinal) { return (ordinal + 1) << 24; }
constexpr Moment moment_before(uint64_t ordinal) { return moment_after(ordinal) - 1; }

// A value that changes over the recording.
template <class T>
class History {
 public:
  // Moments must not decrease from call to call.
  void set(Moment from, T value) {
    if (!entries_.empty() && entries_.back().first == from) entries_.pop_back();
    entries_.emplace_back(from, std::move(value));
  }

  // T{} before the first value.
  T at(Moment moment) const {
    const auto after = std::partition_point(entries_.begin(), entries_.end(),
                                            [&](const auto& entry) { return entry.first <= moment; });
    return after == entries_.begin() ? T{} : std::prev(after)->second;
  }
  T latest() const { return entries_.empty() ? T{} : entries_.back().second; }

  const std::vector<std::pair<Moment, T>>& entries() const { return entries_; }

 private:
  std::vector<std::pair<Moment, T>> entries_;
};

}  // namespace ptscript::machine
