#pragma once

#include <cstdint>
#include <vector>

namespace ptscript::recording {

// A set of numbers, kept as its runs.
class Ranges {
 public:
  struct Range {
    int64_t first = 0, last = 0;
  };

  // Add them in rising order.
  void add(int64_t number) { add(number, number); }
  void add(int64_t first, int64_t last) {
    if (ranges_.empty() || ranges_.back().last + 1 != first) ranges_.push_back({first});
    ranges_.back().last = last;
    count_ += last - first + 1;
  }

  uint64_t count() const { return count_; }
  auto begin() const { return ranges_.begin(); }
  auto end() const { return ranges_.end(); }

 private:
  std::vector<Range> ranges_;
  uint64_t count_ = 0;
};

}  // namespace ptscript::recording
