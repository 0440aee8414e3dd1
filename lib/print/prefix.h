#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/seconds.h"
#include "print/digits.h"
#include "print/layout.h"

namespace ptscript::print {

// What the start of a line is made of.
struct Heading {
  const machine::ThreadView* thread;  // for its name; null if there is none
  int32_t pid;
  int32_t tid;
  int32_t cpu;
  uint64_t time;
  uint64_t shown_time;
  uint16_t misc;
  recording::RecordType type = recording::RecordType::kSample;
};

// The fields from comm to time.
void append_heading(std::string& out, const Heading& heading, const Layout& layout);

// The start of a sample's line, up to its flags. From one line to the next it is the same, or differs only
// in the last digits of the time, so it is kept and mended.
class Prefix {
 public:
  // It can be read this far past its end.
  static constexpr size_t kSlack = 128;

  const char* data() const { return text_.data(); }
  size_t size() const { return size_; }

  bool is_for(const Layout& layout, const trace::Context& context, uint16_t misc) const {
    return layout_ == &layout && cpu_ == context.cpu && tid_ == context.thread.tid &&
           pid_ == context.thread.pid && comm_ == context.thread.comm.data() && misc_ == misc;
  }
  void build(const Layout& layout, const trace::Context& context, uint16_t misc, uint64_t time,
             uint64_t shown_time, uint64_t period);
  // Returns false if it must be built anew.
  [[gnu::always_inline]] bool update(uint64_t time, uint64_t period) {
    const uint64_t fraction = time - second_;
    if (!mendable_ || (period != period_ && !mend_period(period))) return false;
    if (time_end_ == 0) return true;
    if (fraction >= kSecond) return false;
    char* const end = &text_[time_end_];
    if (nanoseconds_) {
      end[-9] = static_cast<char>('0' + fraction / 100'000'000);
      const uint64_t digits = eight_digits(fraction % 100'000'000);
      std::memcpy(end - 8, &digits, 8);
    } else if (std::exchange(microsecond_, fraction / 1000) != fraction / 1000) {
      const uint64_t digits = eight_digits(microsecond_) >> 16 | uint64_t{':' | ' ' << 8} << 48;
      std::memcpy(end - 6, &digits, 8);
    }
    return true;
  }

 private:
  bool mend_period(uint64_t period);

  std::string text_;
  size_t size_ = 0;
  const Layout* layout_ = nullptr;
  const char* comm_ = nullptr;
  int32_t pid_ = 0;
  int32_t tid_ = 0;
  int32_t cpu_ = 0;
  uint16_t misc_ = 0;
  bool mendable_ = false;
  bool nanoseconds_ = false;
  size_t time_end_ = 0;  // just after its last digit; 0 if there is no time
  uint64_t second_ = 0;  // the start of the one that is shown
  uint64_t microsecond_ = 0;
  uint64_t period_ = 0;
  size_t period_end_ = 0;  // as for the time
};

}  // namespace ptscript::print
