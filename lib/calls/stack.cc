#include "calls/stack.h"

#include <algorithm>

namespace ptscript::calls {

namespace flag = code::flag;

void Stack::enter_or_leave(const trace::Step& step) {
  if ((step.flags & flag::kCall) != 0) {
    const uint64_t size = step.is(trace::Step::kClosing) ? code::Block::ending_at(*step.from).last.size : 0;
    if (step.to_ip != 0 && step.to_ip != step.from_ip + size) {
      frames_.push_back({step.from_ip + size, (step.flags & flag::kTraceEnd) != 0});
    }
    return;
  }
  return_to(step.to_ip);
  while ((step.flags & flag::kTraceBegin) != 0 && !frames_.empty() && frames_.back().left_trace)
    frames_.pop_back();
}

void Stack::return_to(uint64_t address) {
  const auto frame = std::ranges::find(frames_.rbegin(), frames_.rend(), address, &Frame::return_address);
  if (frame != frames_.rend()) frames_.erase(std::prev(frame.base()), frames_.end());
}

}  // namespace ptscript::calls
