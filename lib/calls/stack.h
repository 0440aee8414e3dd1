#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "trace/flow.h"

namespace ptscript::calls {

// A call that has not returned.
struct Frame {
  uint64_t return_address = 0;
  bool left_trace = false;  // the callee is not traced, so tracing resumes at its return
};

// One thread's calls, as far as the trace has shown them.
class Stack {
 public:
  // Outermost first.
  std::span<const Frame> frames() const { return frames_; }

  // Takes each step of the thread that is a branch.
  void follow(const trace::Step& step) {
    namespace flag = code::flag;
    if ((step.flags & (flag::kCall | flag::kReturn | flag::kTraceBegin)) != 0) enter_or_leave(step);
  }
  void clear() { frames_.clear(); }

 private:
  void enter_or_leave(const trace::Step& step);
  void return_to(uint64_t address);

  std::vector<Frame> frames_;
};

}  // namespace ptscript::calls
