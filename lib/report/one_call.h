#pragma once

#include "report/tracker.h"
#include "samples/run_filter.h"

namespace ptscript::report {

// --call for sample lines: from the branch that makes one call to its return.
class OneCall final : public samples::RunFilter, Observer {
 public:
  // The scope names the call.
  explicit OneCall(Scope scope) : scope_(std::move(scope)), functions_(scope_) {}

  bool needs_blocks() const override { return Tracker::needs_blocks(scope_, *this); }
  void start(const trace::Trace* trace) override;
  samples::Run clip(const samples::Run& run) override;
  bool is_in(int32_t tid) const override { return depth_ != 0 && thread_->view.tid == tid; }
  void finish() override { tracker_->finish(); }

 private:
  void on_enter(const Thread& thread, FunctionId function, Entry entry, uint64_t ordinal) override;
  void on_leave(const Thread& thread, bool cut) override;

  Scope scope_;
  Functions functions_;
  std::optional<Tracker> tracker_;
  const Thread* thread_ = nullptr;
  size_t depth_ = 0;
  std::optional<uint32_t> first_;  // in the run in hand
  std::optional<uint32_t> last_;
};

}  // namespace ptscript::report
