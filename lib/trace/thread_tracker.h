// A CPU's trace does not say whose it is; the side band does, by time. That is exact enough while the
// kernel is not traced, since tracing is then off at every switch. When it is traced, the record is
// written a little before the switch, so the change is held back until the trace reaches __switch_to.
#pragma once

#include <cstdint>

#include "trace/trace.h"

namespace ptscript::trace {

// Follows which thread a stream is of, and the moment of the side band that holds for it.
class ThreadTracker {
 public:
  bool operator==(const ThreadTracker&) const = default;

  // From this time on, advance() has work to do.
  uint64_t valid_until() const { return valid_until_; }
  void advance(const Trace& trace, const Stream& stream, uint64_t time);
  Context context(const Trace& trace, const Stream& stream, const Segment& segment) const;

  // These matter only if Trace::switch_ip is set.
  void on_tracing_off() { phase_ = Phase::kOff; }
  void on_tracing_on();
  // Whether that would change anything.
  bool awaits_tracing() const { return phase_ == Phase::kOff; }
  void on_switch_record_call() { phase_ = Phase::kFollowing; }
  // The trace reached __switch_to. If its record is yet to come, this moves on to that, and returns it.
  const machine::Arrival* on_switch(const Trace& trace, const Stream& stream);
  // The trace is lost in the kernel, so __switch_to may go by unseen.
  void stop_waiting();

 private:
  enum class Phase : uint8_t {
    kOff,
    kUnsure,     // tracing began at some point in the scheduler's work, perhaps after the record
    kFollowing,  // each __switch_to has a record
  };

  void arrive(const Trace& trace, const machine::Arrival& arrival);

  machine::Moment moment_ = 0;
  uint64_t valid_until_ = 0;
  size_t arrivals_seen_ = 0;
  int32_t tid_ = -1;
  int32_t next_tid_ = -1;  // announced, and waiting for __switch_to
  Phase phase_ = Phase::kOff;
};

}  // namespace ptscript::trace
