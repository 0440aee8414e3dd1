#pragma once

#include "report/observer.h"
#include "samples/session.h"

namespace ptscript::report {

// Shows an observer the ordinary samples of one recorded event. Each is played as the calls of its chain,
// in the innermost of which Cost::cycles grows by the sample's period and Cost::instructions by one.
class SampledStacks {
 public:
  // With no `event`, it is the first that has samples. Both references must outlive this.
  SampledStacks(const samples::Session& session, const Scope& scope, std::string event);

  const Functions& functions() const { return functions_; }
  // Known once it has run.
  const std::string& event_name() const { return event_; }
  // Throws an Error if the event has no samples.
  void run(Observer& observer);

 private:
  const samples::Session& session_;
  const Scope& scope_;
  std::string event_;
  Functions functions_;
};

}  // namespace ptscript::report
