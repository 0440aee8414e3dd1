#pragma once

#include <map>
#include <memory>

#include "report/observer.h"
#include "samples/losses.h"
#include "samples/session.h"

namespace ptscript::report {

// One walk of a recording's trace, for one observer.
class Pass {
 public:
  // Throws an Error if the recording has no trace of branches. Both arguments must outlive the pass.
  Pass(const samples::Session& session, const Scope& scope);

  const trace::Config& config() const { return config_; }
  const Functions& functions() const { return functions_; }
  Functions& functions() { return functions_; }
  bool timed() const { return config_.timed; }
  // Of a reading of Cost::time, and of a difference. Both are 0 if the trace has no time.
  uint64_t time_of(uint64_t tsc) const { return timed() ? config_.scale.to_time(tsc) : 0; }
  uint64_t nanoseconds_in(uint64_t ticks) const { return time_of(ticks) - time_of(0); }

  // Makes it fill in Cost::cycles, which slows it.
  void count_cycles() { counts_cycles_ = true; }
  // Once only. The blocks that the observer is shown last as long as the pass.
  void run(Observer& observer);

  // The decode errors and losses of data that it met.
  const std::map<trace::ErrorCode, uint64_t>& gaps() const { return gaps_; }
  // Says on stderr what they are, if there are any.
  void note_gaps() const;

 private:
  const samples::Session& session_;
  const Scope& scope_;
  trace::Config config_;
  Functions functions_;
  std::unique_ptr<trace::Trace> trace_;
  std::map<trace::ErrorCode, uint64_t> gaps_;
  samples::Losses lost_records_;
  bool counts_cycles_ = false;
};

}  // namespace ptscript::report
