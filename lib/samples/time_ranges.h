#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "machine/tsc.h"
#include "recording/features.h"
#include "trace/trace.h"

namespace ptscript::samples {

// --time: "START,STOP" in seconds, several of those with spaces between, or percentages of the recording
// ("10%", "10%/2", "0%-10%,30%-40%").
class TimeRanges {
 public:
  TimeRanges() = default;
  // Throws an Error that names what is wrong. Percentages are of `span`. `relative` is for --reltime.
  TimeRanges(std::string_view text, std::optional<recording::TimeRange> span, bool relative = false);

  bool empty() const { return ranges_.empty(); }
  // A sample without a time is in every range.
  bool contains(uint64_t time) const;
  std::vector<trace::Window> in_ticks(const machine::TscScale& scale) const;

 private:
  void add_seconds(std::string_view text);
  void count_from(recording::TimeRange span);
  void add_percentages(std::string_view text, recording::TimeRange span);

  std::vector<trace::Window> ranges_;  // in nanoseconds, in order
};

}  // namespace ptscript::samples
