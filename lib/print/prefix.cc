#include "print/prefix.h"

#include <fmt/chrono.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include "print/records/spelling.h"
#include "samples/selection.h"

namespace ptscript::print {
namespace {

using recording::RecordType;

constexpr uint64_t kMicrosecond = 1000;

// The CPU mode is a number, which perf tests as if it were bits.
std::string misc_letters(uint16_t misc, RecordType type) {
  namespace bit = recording::misc;
  std::string letters;
  for (unsigned mode = 1; mode <= 5; mode++) {
    if ((misc & mode) == mode) letters += "KUHGg"[mode - 1];
  }
  if ((type == RecordType::kMmap || type == RecordType::kMmap2) && (misc & bit::kMmapData) != 0)
    letters += 'M';
  if (type == RecordType::kComm && (misc & bit::kCommExec) != 0) letters += 'E';
  if ((type == RecordType::kSwitch || type == RecordType::kSwitchCpuWide) && (misc & bit::kSwitchOut) != 0) {
    letters += (misc & bit::kSwitchOutPreempt) != 0 ? "Sp" : "S";
  }
  return letters;
}

void append_fraction(std::string& out, uint64_t time, const Style& style) {
  if (style.nanoseconds) {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE(".{:09}"), time % kSecond);
  } else {
    fmt::format_to(std::back_inserter(out), FMT_COMPILE(".{:06}"), time % kSecond / 1000);
  }
}

// Widths count bytes, as printf's do.
void append_right(std::string& out, std::string_view text, size_t width) {
  out.append(width - std::min(width, text.size()), ' ');
  out += text;
}

}  // namespace

void append_heading(std::string& out, const Heading& heading, const Layout& layout) {
  using enum Field;
  const Fields fields = layout.fields;
  const Style& style = layout.style;
  out += layout.legend;
  if (fields.has(kComm)) {
    const std::string comm = heading.thread != nullptr ? samples::comm_of(*heading.thread) : ":-1";
    append_right(out, style.latency ? comm.substr(0, 8) : comm,
                 style.latency                                         ? 8
                 : layout.shows_callchain && !layout.source.is_off_cpu ? 0
                                                                       : 16);
    out += ' ';
  }
  const int width = style.dialect.id_width;
  if (fields.has(kPid) && fields.has(kTid)) {
    append(out, "{:{}}/{:<{}} ", heading.pid, width, heading.tid, width);
  } else if (fields.has_any({kPid, kTid})) {
    append(out, "{:{}} ", fields.has(kPid) ? heading.pid : heading.tid, width);
  }
  if (fields.has(kCpu))
    style.latency ? append(out, "{:3} ", heading.cpu) : append(out, "[{:03}] ", heading.cpu);
  if (fields.has(kMisc)) append(out, "{:5} ", misc_letters(heading.misc, heading.type));
  if (fields.has(kTod)) {
    const recording::ClockData& clock = *layout.session.recording().features().clock_data;
    const uint64_t wall = clock.wall_clock_ns + (heading.time - clock.clock_ns);
    const auto seconds = static_cast<std::time_t>(wall / kSecond);
    std::tm parts{};
    localtime_r(&seconds, &parts);
    append(out, "{:%F %T}", parts);
    append_fraction(out, wall, style);
    out += ' ';
  }
  if (fields.has(kTime)) {
    append(out, "{:5}", heading.shown_time / kSecond);
    append_fraction(out, heading.shown_time, style);
    out += ": ";
  }
}

constinit const std::array<Prefix::Digits, 1000> Prefix::kNanoseconds = [] {
  std::array<Digits, 1000> all{};
  const auto digit = [](size_t value) { return static_cast<char>('0' + value % 10); };
  for (size_t i = 0; i < all.size(); i++) all[i] = {digit(i / 100), digit(i / 10), digit(i), ':'};
  return all;
}();

void Prefix::fit(const Layout& layout, const trace::Context& context, uint16_t misc, uint64_t time,
                 uint64_t shown_time, uint64_t period) {
  const bool is_like = layout_ == &layout && cpu_ == context.cpu && tid_ == context.thread.tid &&
                       pid_ == context.thread.pid && comm_ == context.thread.comm.data() && misc_ == misc;
  if (!is_like || !mend(shown_time, period)) build(layout, context, misc, time, shown_time, period);
}

// Returns false if it must be built anew.
bool Prefix::mend(uint64_t shown_time, uint64_t period) {
  if (!mendable_ || (period != period_ && !mend_period(period))) return false;
  if (microseconds_end_ == 0 || shown_time - start_ < span_) return true;
  if (shown_time - second_ >= kSecond) return false;
  const uint64_t microseconds = (shown_time - second_) / kMicrosecond;
  const uint64_t digits = eight_digits(microseconds) >> 16;
  std::memcpy(&text_[microseconds_end_ - 6], &digits, 6);
  start_ = second_ + microseconds * kMicrosecond;
  return true;
}

// When an event is sampled at a frequency, its period changes all the time.
bool Prefix::mend_period(uint64_t period) {
  constexpr size_t kWidth = 10;
  constexpr uint64_t kTooWide = 10'000'000'000;
  if (period_end_ != 0) {
    if (std::max(period, period_) >= kTooWide) return false;
    char* const end = &text_[period_end_];
    std::memset(end - kWidth, ' ', kWidth);
    const fmt::format_int digits(period);
    std::memcpy(end - digits.size(), digits.data(), digits.size());
  }
  period_ = period;
  return true;
}

void Prefix::build(const Layout& layout, const trace::Context& context, uint16_t misc, uint64_t time,
                   uint64_t shown_time, uint64_t period) {
  layout_ = &layout;
  comm_ = context.thread.comm.data();
  pid_ = context.thread.pid;
  tid_ = context.thread.tid;
  cpu_ = context.cpu;
  misc_ = misc;
  const bool has_time = layout.fields.has(Field::kTime);
  // A --deltatime that is negative wraps, and the next time must not seem to follow it.
  mendable_ = !layout.fields.has(Field::kTod) && shown_time < kForever - kSecond;
  second_ = shown_time - shown_time % kSecond;
  start_ = mendable_ ? shown_time - shown_time % kMicrosecond : shown_time;
  span_ = has_time ? kMicrosecond : kForever;
  // The time of day goes by the true time.
  if (!mendable_) span_ = shown_time == time ? 1 : 0;
  period_ = period;

  text_.clear();
  append_heading(text_, {&context.thread, pid_, tid_, cpu_, time, shown_time, misc}, layout);
  microseconds_end_ = has_time ? text_.size() - (layout.style.nanoseconds ? 5 : 2) : 0;
  if (layout.fields.has(Field::kPeriod)) append(text_, "{:10} ", period);
  period_end_ = layout.fields.has(Field::kPeriod) ? text_.size() - 1 : 0;
  text_ += layout.event;
  size_ = text_.size();
  nanoseconds_at_ = mendable_ && has_time && layout.style.nanoseconds ? microseconds_end_ : 0;
  text_.resize(size_ + kSlack);
}

}  // namespace ptscript::print
