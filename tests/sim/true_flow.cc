#include "true_flow.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/error.h"

namespace ptscript::sim {

TrueFlow::TrueFlow(const Thread& thread, int32_t tid, std::string& text)
    : thread_(thread), tid_(tid), text_(text) {
  if (thread.slots.empty()) fail("the true flow needs a capture made with --stacks");
}

void TrueFlow::ran(size_t step, bool seen) {
  const Block& block = thread_.block(step);
  const uint64_t next = step + 1 < thread_.steps.size() ? thread_.block(step + 1).start : 0;
  instructions_ += block.instructions;

  if (block.exit == Exit::kKernel) {
    write("syscall", block.last, 0, seen);
    if (next == 0 || next == block.end || next == block.last) return;
    if (!interrupted_.empty() && interrupted_.back() == next) {
      interrupted_.pop_back();
      return write("sigreturn", block.last, next, false);
    }
    return enter_handler(step + 1, block.end);
  }
  if (next == 0 || !block.leads_to(next)) {
    instructions_--;
    if (next != 0) enter_handler(step + 1, block.last);
    return;
  }

  switch (block.exit) {
    case Exit::kConditional:
      if (next == block.target) write("jcc", block.last, next, seen);
      break;
    case Exit::kIndirectJump:
      // longjmp and the C++ unwinder end in one, with the stack pointer already moved.
      drop_frames_up_to(highest_dead_slot(step + 1));
      [[fallthrough]];
    case Exit::kJump:
      write("jmp", block.last, next, seen);
      break;
    case Exit::kCall:
    case Exit::kIndirectCall:
      drop_frames_up_to(thread_.slots[step]);
      if (block.calls()) frames_.push_back({block.end, thread_.slots[step]});
      write("call", block.last, next, seen);
      break;
    case Exit::kReturn:
      drop_frames_up_to(thread_.slots[step]);
      write("return", block.last, next, seen);
      break;
    default:
      break;
  }
}

// No call makes a handler's frame, so its slot shows only when the handler returns, if it does.
void TrueFlow::enter_handler(size_t step, uint64_t resume_address) {
  uint64_t slot = highest_dead_slot(step) + 1;
  // Calls and returns cannot be counted, since thunks and lazy binding do not pair them.
  uint64_t highest_call = 0;
  for (size_t later = step; later < thread_.steps.size(); later++) {
    const Block& block = thread_.block(later);
    if (block.calls()) highest_call = std::max(highest_call, thread_.slots[later]);
    if (block.exit != Exit::kReturn || thread_.slots[later] <= highest_call) continue;
    if (frames_.empty() || thread_.slots[later] < frames_.back().slot) slot = thread_.slots[later];
    break;
  }
  frames_.push_back({resume_address, slot});
  interrupted_.push_back(resume_address);
  write("signal", resume_address, thread_.block(step).start, false);
}

void TrueFlow::drop_frames_up_to(uint64_t slot) {
  while (!frames_.empty() && frames_.back().slot <= slot) frames_.pop_back();
}

// QEMU shows a plugin no registers. The next call or return tells where the stack pointer is.
uint64_t TrueFlow::highest_dead_slot(size_t step) const {
  for (; step < thread_.steps.size(); step++) {
    const Block& block = thread_.block(step);
    if (block.calls()) return thread_.slots[step];
    if (block.exit == Exit::kReturn) return thread_.slots[step] - 1;
  }
  return 0;
}

void TrueFlow::write(std::string_view kind, uint64_t from, uint64_t to, bool seen) {
  const auto out = std::back_inserter(text_);
  fmt::format_to(out, "{} {} {:x} {:x} {:d} {} {}", tid_, kind, from, to, seen, instructions_,
                 frames_.size());
  for (const Frame& frame : frames_) fmt::format_to(out, " {:x}", frame.return_address);
  text_ += '\n';
}

}  // namespace ptscript::sim
