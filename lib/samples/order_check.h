#pragma once

#include <cstdio>

#include "samples/sequencer.h"

namespace ptscript::samples {

// --debug-mode: lets no sample through, and tells on stderr, in perf's words, of each that is out of order.
class OrderCheck final : public Gate {
 public:
  // `first` has its early say before this one, and may be null.
  OrderCheck(const TimeRanges& times, Gate* first) : times_(times), first_(first) {}

  bool admits_early(const Sample& sample) override {
    if ((first_ != nullptr && !first_->admits_early(sample)) || !times_.contains(sample.time)) return false;
    if (sample.time < last_) {
      fmt::print(stderr, "Samples misordered, previous: {} this: {}\n", last_, sample.time);
      misordered_++;
    }
    last_ = sample.time;
    return false;
  }
  bool admits(const Sample& /*sample*/) override { return false; }

  void finish() const { fmt::print(stderr, "Misordered timestamps: {}\n", misordered_); }

 private:
  const TimeRanges& times_;
  Gate* first_;
  uint64_t last_ = 0;
  uint64_t misordered_ = 0;
};

}  // namespace ptscript::samples
