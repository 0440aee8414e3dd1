#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace ptscript::samples {

// The streams that wait, by time. The CPUs' clocks tick together, so equal times are the rule, and in perf
// which of them goes first follows from how its heap happens to stand. This one therefore moves its entries
// just as that one does.
class StreamHeap {
 public:
  struct Entry {
    uint64_t time;
    uint64_t stream;
  };

  // The greatest number if none waits.
  uint64_t earliest() const { return entries_.empty() ? ~uint64_t{0} : entries_.front().time; }

  [[gnu::always_inline]] void push(Entry entry) {
    entries_.emplace_back();
    fill(entries_.size() - 1, entry);
  }

  // The hole at the top sinks to a leaf, to the right where times are equal, and the last entry fills it.
  [[gnu::always_inline]] Entry pop() {
    const Entry top = entries_.front();
    size_t hole = 0;
    for (size_t child = 1; child < entries_.size(); child = 2 * hole + 1) {
      child += child + 1 < entries_.size() && entries_[child + 1].time <= entries_[child].time;
      entries_[std::exchange(hole, child)] = entries_[child];
    }
    if (hole + 1 != entries_.size()) fill(hole, entries_.back());
    entries_.pop_back();
    return top;
  }

 private:
  // The hole first moves up past every later time.
  [[gnu::always_inline]] void fill(size_t hole, Entry entry) {
    for (; hole != 0 && entries_[(hole - 1) / 2].time > entry.time; hole = (hole - 1) / 2)
      entries_[hole] = entries_[(hole - 1) / 2];
    entries_[hole] = entry;
  }

  std::vector<Entry> entries_;
};

}  // namespace ptscript::samples
