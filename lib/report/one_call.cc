#include "report/one_call.h"

#include <algorithm>

#include "base/error.h"

namespace ptscript::report {

void OneCall::start(const trace::Trace* trace) {
  if (trace == nullptr || trace->options().quick != 0) fail("--call needs a trace that is decoded in full");
  tracker_.emplace(*trace, scope_, functions_, static_cast<Observer&>(*this));
}

samples::Run OneCall::clip(const samples::Run& run) {
  const bool was_in = is_in(run.context->thread.tid);
  first_ = last_ = std::nullopt;
  tracker_->add(run);
  samples::Run part = run;
  part.begin = first_.value_or(was_in ? run.begin : run.end);
  if (last_) part.end = std::clamp(*last_ + 1, part.begin, run.end);
  return part;
}

void OneCall::on_enter(const Thread& thread, FunctionId /*function*/, Entry /*entry*/, uint64_t /*ordinal*/) {
  if (depth_++ != 0) return;
  thread_ = &thread;
  first_ = tracker_->unit();
}

void OneCall::on_leave(const Thread& /*thread*/, bool /*cut*/) {
  if (--depth_ == 0) last_ = tracker_->unit();
}

}  // namespace ptscript::report
