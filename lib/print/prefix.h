#pragma once

#include <array>
#include <cstdint>
#include <optional>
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
// in the last digits of the time, so it is kept for a microsecond and then mended. Each line has its own
// nanoseconds written over its copy.
class Prefix {
 public:
  // It can be read this far past its end.
  static constexpr size_t kSlack = 128;

  const char* data() const { return text_.data(); }
  size_t size() const { return size_; }

  // Makes it that of such a line.
  void fit(const Layout& layout, const trace::Context& context, uint16_t misc, uint64_t time,
           uint64_t shown_time, uint64_t period);
  // Whether it is still that, for a line that differs in nothing else.
  bool fits(uint64_t shown_time, uint64_t period) const {
    return shown_time - start_ < span_ && period == period_;
  }
  // The first time that it does not fit, if there is one.
  std::optional<uint64_t> end_time() const {
    return span_ != kForever ? std::optional(start_ + span_) : std::nullopt;
  }
  // Completes a copy, for a time that fits.
  [[gnu::always_inline]] void put_nanoseconds(char* copy, uint64_t shown_time) const {
    if (nanoseconds_at_ != 0)
      std::memcpy(copy + nanoseconds_at_, &kNanoseconds[shown_time - start_], sizeof(Digits));
  }

 private:
  using Digits = std::array<char, 4>;
  static const std::array<Digits, 1000> kNanoseconds;  // each with the colon that follows
  static constexpr uint64_t kForever = ~uint64_t{0};

  void build(const Layout& layout, const trace::Context& context, uint16_t misc, uint64_t time,
             uint64_t shown_time, uint64_t period);
  bool mend(uint64_t shown_time, uint64_t period);
  bool mend_period(uint64_t period);

  std::string text_;
  uint32_t size_ = 0;
  uint32_t nanoseconds_at_ = 0;  // 0 if they are not shown
  const Layout* layout_ = nullptr;
  uint64_t start_ = 0;  // of the times that it fits
  uint64_t span_ = 0;
  uint64_t period_ = 0;
  const char* comm_ = nullptr;
  int32_t pid_ = 0;
  int32_t tid_ = 0;
  int32_t cpu_ = 0;
  uint16_t misc_ = 0;
  bool mendable_ = false;
  uint32_t microseconds_end_ = 0;  // just after their last digit; 0 if there is no time
  uint32_t period_end_ = 0;        // likewise
  uint64_t second_ = 0;            // the start of the one that is shown
};

}  // namespace ptscript::print
