#include "trace/thread_tracker.h"

#include <algorithm>

namespace ptscript::trace {

using Cause = machine::Arrival::Cause;

void ThreadTracker::advance(const Trace& trace, const Stream& stream, uint64_t time) {
  if (time < valid_until_) return;
  std::tie(moment_, valid_until_) = trace.moment_at(time);
  const std::span<const machine::Arrival> arrivals = trace.machine().arrivals(stream.cpu());
  const size_t due =
      std::ranges::upper_bound(arrivals, moment_, {}, &machine::Arrival::moment) - arrivals.begin();
  // Of a long backlog, as when a walk starts in the middle, only the last few can matter.
  constexpr size_t kBacklog = 8;
  if (due > arrivals_seen_ + kBacklog) arrivals_seen_ = due - kBacklog;
  while (arrivals_seen_ < due) arrive(trace, arrivals[arrivals_seen_++]);
}

void ThreadTracker::arrive(const Trace& trace, const machine::Arrival& arrival) {
  if (arrival.cause == Cause::kSwitchTo) {
    if (trace.config().switches == SwitchSource::kSwitchRecords) return;
    if (trace.switch_ip() != 0 && phase_ != Phase::kOff && next_tid_ == -1) {
      next_tid_ = arrival.tid;
      phase_ = Phase::kFollowing;
      return;
    }
  }
  if (arrival.cause != Cause::kTraceStart) next_tid_ = -1;
  tid_ = arrival.tid;
}

Context ThreadTracker::context(const Trace& trace, const Stream& stream, const Segment& segment) const {
  if (segment.buffer->sample && !trace.timed()) {
    return {0, stream.cpu(), trace.machine().view(segment.buffer->pid, segment.buffer->tid, moment_)};
  }
  const bool follows_cpu = stream.tid() == -1 || trace.config().switches != SwitchSource::kNone;
  Context context{0, stream.cpu(), trace.machine().view(-1, follows_cpu ? tid_ : stream.tid(), moment_)};
  if (stream.cpu() == -1 && context.thread.thread != nullptr) {
    context.cpu = context.thread.thread->cpu_plus_one.at(moment_) - 1;
  }
  return context;
}

void ThreadTracker::on_tracing_on() {
  if (phase_ == Phase::kOff) phase_ = Phase::kUnsure;
}

const machine::Arrival* ThreadTracker::on_switch(const Trace& trace, const Stream& stream) {
  const machine::Arrival* awaited = nullptr;
  if (next_tid_ == -1 && phase_ == Phase::kFollowing) {
    const auto coming = trace.machine().arrivals(stream.cpu()).subspan(arrivals_seen_);
    if (const auto record = std::ranges::find(coming, Cause::kSwitchTo, &machine::Arrival::cause);
        record != coming.end()) {
      awaited = &*record;
      advance(trace, stream, trace.tsc_of(record->time));
    }
  }
  stop_waiting();
  phase_ = Phase::kFollowing;
  return awaited;
}

void ThreadTracker::stop_waiting() {
  if (next_tid_ != -1) tid_ = std::exchange(next_tid_, -1);
  phase_ = Phase::kOff;
}

}  // namespace ptscript::trace
