#include "samples/time_ranges.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "base/error.h"
#include "base/words.h"

namespace ptscript::samples {
namespace {

constexpr uint64_t kNoEnd = trace::Window{}.last;

uint64_t nanoseconds_of(std::string_view text) {
  const size_t point = std::min(text.find('.'), text.size());
  std::string fraction(text.substr(std::min(point + 1, text.size())));
  const bool fits = fraction.size() <= 9;
  fraction.resize(9, '0');
  const auto time = to_number(std::string(text.substr(0, point)) + fraction);
  if (!time || !fits) fail("bad time '{}' in --time: it is seconds, with up to nine decimals", text);
  return *time;
}

double fraction_of(std::string_view text) {
  double percent = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  if (text.substr(end - text.data()) != "%" || !(percent >= 0 && percent <= 100)) {
    fail("bad percentage '{}' in --time: it is from 0% to 100%", text);
  }
  return percent / 100;
}

}  // namespace

TimeRanges::TimeRanges(std::string_view text, std::optional<recording::TimeRange> span, bool relative) {
  if (!text.contains('%')) {
    add_seconds(text);
    if (relative && span) count_from(*span);
  } else if (span && span->last != 0) {
    add_percentages(text, *span);
  } else {
    fail(
        "--time cannot take percentages, since the recording does not say when it began and ended; "
        "record with --timestamp-boundary, or give seconds");
  }
  if (ranges_.empty()) fail("--time needs a range, such as 10.5,10.6");
  std::ranges::sort(ranges_, {}, &trace::Window::first);
  for (size_t i = 0; i < ranges_.size(); i++) {
    if (ranges_[i].last < ranges_[i].first) fail("a range in --time {} ends before it begins", text);
    if (i != 0 && ranges_[i - 1].last >= ranges_[i].first) fail("the ranges in --time {} overlap", text);
  }
}

void TimeRanges::add_seconds(std::string_view text) {
  std::string tight(text);
  for (size_t at = 0; (at = tight.find(", ", at)) != std::string::npos;) tight.erase(at + 1, 1);
  for (const std::string_view range : split(tight, " \t")) {
    const size_t comma = range.find(',');
    if (comma == std::string_view::npos) fail("bad range '{}' in --time: it is START,STOP", range);
    const uint64_t last = nanoseconds_of(range.substr(comma + 1));
    ranges_.push_back({nanoseconds_of(range.substr(0, comma)), last != 0 ? last : kNoEnd});
  }
}

// The seconds count from the first sample, unless they make sense only as the clock's own.
void TimeRanges::count_from(recording::TimeRange span) {
  const auto is_clocks = [&](uint64_t time) {
    return time == 0 || time == kNoEnd || (time >= span.first && time > span.last - span.first);
  };
  if (std::ranges::all_of(
          ranges_, [&](trace::Window range) { return is_clocks(range.first) && is_clocks(range.last); }))
    return;
  const auto later = [&](uint64_t time) { return time + std::min(span.first, kNoEnd - time); };
  for (trace::Window& range : ranges_) range = {later(range.first), later(range.last)};
}

void TimeRanges::add_percentages(std::string_view text, recording::TimeRange span) {
  for (const std::string_view range : split(text)) {
    const size_t mark = range.find_first_of("/-");
    double from = 0;
    double to = fraction_of(range.substr(0, mark));
    if (mark != std::string_view::npos && range[mark] == '-') {
      from = std::exchange(to, fraction_of(range.substr(mark + 1)));
    } else if (mark != std::string_view::npos) {
      const auto number = static_cast<double>(to_number(range.substr(mark + 1)).value_or(0));
      from = to * (number - 1);
      to *= number;
      if (number < 1 || to > 1) fail("there is no slice '{}' for --time", range);
    }
    const auto at = [&](double fraction) {
      const double time = static_cast<double>(span.first) +
                          std::round(fraction * static_cast<double>(span.last - span.first));
      return time < 0x1p64 ? static_cast<uint64_t>(time) : span.last;
    };
    // A slice ends just before the next begins.
    ranges_.push_back({at(from), at(to) - (at(to) > at(from) && at(to) != span.last ? 1 : 0)});
  }
}

bool TimeRanges::contains(uint64_t time) const {
  if (ranges_.empty() || time == 0) return true;
  const auto range = std::ranges::lower_bound(ranges_, time, {}, &trace::Window::last);
  return range != ranges_.end() && range->first <= time;
}

std::vector<trace::Window> TimeRanges::in_ticks(const machine::TscScale& scale) const {
  std::vector<trace::Window> windows;
  for (const trace::Window& range : ranges_) {
    windows.push_back(
        {scale.first_tsc_at(range.first),
         range.last == kNoEnd ? kNoEnd : std::max<uint64_t>(scale.first_tsc_at(range.last + 1), 1) - 1});
  }
  return windows;
}

}  // namespace ptscript::samples
