// The trace shows branches and never the stack pointer, so the stack is inferred. A call pushes a frame, and
// a return to a frame's address pops it with all above it. That covers tail calls and PLT stubs, which are
// jumps. Every other way out of a function leaves dead frames behind unless it is recognized:
//
//   exception   a jump to a landing pad. The tables tell which frames' calls have that pad, and the unwinder
//               stops at the innermost.
//   longjmp     a jump to where a call of setjmp returned, in the innermost live frame that made that call.
//   signal      the kernel resumes the thread somewhere else. The handler returns to a stub, whose system
//               call resumes it at last in the right place.
//   retpoline   a call over a trap, whose frame is dropped by a return that is really a jump.
//   gap         calls and returns are missing. If a function runs, the last call that it made is over.
#include "calls/stack.h"

#include <algorithm>

#include "base/messages.h"

namespace ptscript::calls {
namespace {

namespace flag = code::flag;
using trace::Step;

constexpr code::Flags kChangesPrivilege = flag::kSyscall | flag::kInterrupt | flag::kVmEntry | flag::kVmExit;
// The kernel's stacks are of 16 KiB.
constexpr size_t kMaxKernelDepth = 2048;
// A system call is restarted by running its two bytes again.
constexpr uint64_t kSyscallSize = 2;

bool has(const Step& step, code::Flags any) { return (step.flags & any) != 0; }

Frame frame_of(const Step& step, Frame::Kind kind) { return {step.from_ip + step.size, step.from, kind}; }

bool may_start_function(const code::Site& site) {
  const TargetRole::Kind role = TargetRole::of(site);
  return role == TargetRole::kFunctionStart || role == TargetRole::kUncharted;
}

}  // namespace

// Each CPU has an idle thread of its own, and they share an id.
uint64_t owner_of(const trace::Context& context) {
  const machine::ThreadView& thread = context.thread;
  if (thread.tid == 0) return uint64_t{1} << 32 | static_cast<uint32_t>(context.cpu);
  return thread.thread != nullptr ? thread.thread->index
                                  : uint64_t{2} << 32 | static_cast<uint32_t>(thread.tid);
}

bool Stack::notice(const Step& step, const trace::Event& event) {
  if (!step.is(Step::kError) && (event.kinds & trace::Event::kLoss) == 0) return false;
  if (!lost_) lost_in_ = function_of(*step.from);
  lost_ = true;
  pause_.reset();
  noted_ = unsure_ = frames_.size();
  return true;
}

Move Stack::follow_rare(const Step& step) {
  if (step.from_ip == 0) return begin_tracing(step);
  if (std::exchange(lost_, false) && function_of(*step.from) != lost_in_) find_footing(*step.from);
  if (has(step, flag::kTxAbort)) {
    // The calls and returns of the transaction are undone.
    noted_ = unsure_ = frames_.size();
    if (step.to_ip == 0 || function_of(*step.from) == function_of(*step.to)) return Move::kJump;
    return pop_through(function_of(*step.to)) ? Move::kReturn : Move::kEscape;
  }
  if (step.to_ip == 0) {
    if (!in_kernel(*step.from) && has(step, flag::kAsync | kChangesPrivilege))
      pause_ = {frame_of(step, Frame::kSignal), step.from_ip};
    return Move::kJump;
  }
  if (has(step, flag::kCall)) return enter(step);
  if (has(step, flag::kReturn)) return has(step, kChangesPrivilege) ? leave_kernel(step) : leave(step);
  const bool indirect = step.is(Step::kClosing) && BranchRole::of(step) != BranchRole::kOrdinary;
  return indirect ? jump_far(step) : Move::kJump;
}

Move Stack::enter(const Step& step) {
  const BranchRole::Kind role = step.is(Step::kClosing) ? BranchRole::of(step) : BranchRole::kOrdinary;
  const Frame frame = frame_of(step, has(step, flag::kTraceEnd)     ? Frame::kUntraced
                                     : has(step, kChangesPrivilege) ? Frame::kKernel
                                     : role == BranchRole::kThunk   ? Frame::kThunk
                                                                    : Frame::kCall);
  if (role == BranchRole::kOwnAddress) return Move::kJump;
  if (role == BranchRole::kSetjmp) {
    std::vector<size_t>& depths = jump_depths_[frame.return_address];
    if (depths.empty() || depths.back() != frames_.size()) {
      depths.push_back(noted_ = frames_.size());
      jump_targets_.push_back({frame.return_address, frames_.size()});
    }
  }
  push(frame);
  return frame.kind == Frame::kThunk ? Move::kJump : Move::kCall;
}

Move Stack::leave(const Step& step) {
  if (top_is(Frame::kThunk)) {
    while (top_is(Frame::kThunk)) pop_to(frames_.size() - 1);
    if (frames_.empty() || frames_.back().return_address != step.to_ip) {
      if (const std::optional<Move> move = unwind(step)) return *move;
      // A return thunk goes to another function, and a retpoline to the start of one or to a label.
      const bool returns = frames_.size() <= unsure_ && TargetRole::of(*step.to) == TargetRole::kAfterCall;
      // A signal handler returns to a stub that does nothing but ask for sigreturn.
      const code::Block& target = code::Block::starting_at(*step.to);
      const bool restores =
          top_is(Frame::kSignal) && target.count <= 3 && (target.last.flags & kChangesPrivilege) != 0;
      if (!returns && !restores) return Move::kJump;
    }
  }
  if (top_is(Frame::kSignal)) {
    handled_ = frames_.back();
    pop_to(frames_.size() - 1);
    return Move::kReturn;
  }
  if (top_is(Frame::kUntraced) && has(step, flag::kTraceEnd)) return Move::kEscape;  // from a callback
  if (return_to(step.to_ip)) return Move::kReturn;
  if (const std::optional<Move> move = unwind(step)) return *move;
  // Lazy binding on i386, for one, jumps by pushing an address and returning.
  const TargetRole::Kind role = TargetRole::of(*step.to);
  if (role == TargetRole::kFunctionStart || (role != TargetRole::kAfterCall && frames_.size() > unsure_))
    return Move::kJump;
  if (frames_.size() <= unsure_) {
    const size_t depth = frames_.size();
    find_footing(*step.to);
    return frames_.size() < depth ? Move::kReturn : Move::kEscape;
  }
  // The thread has switched to another stack.
  if (!pop_through(function_of(*step.to))) pop_to(frames_.size() - 1);
  return Move::kEscape;
}

Move Stack::leave_kernel(const Step& step) {
  const auto end = frames_.rbegin() + static_cast<ptrdiff_t>(std::min(frames_.size(), kMaxKernelDepth));
  const auto found = std::find_if(frames_.rbegin(), end, [](const Frame& frame) {
    return frame.kind == Frame::kKernel || !in_kernel(*frame.site);
  });
  const bool to_user = in_kernel(*step.from) && !in_kernel(*step.to);
  // The kernel also runs iret just to serialize, and then goes on in the same function.
  if (in_kernel(*step.to) && (found == end || found->return_address != step.to_ip) &&
      function_of(*step.from) == function_of(*step.to)) {
    return Move::kJump;
  }
  if (found == end || found->kind != Frame::kKernel) {
    if (!to_user) return return_to(step.to_ip) ? Move::kReturn : Move::kEscape;
    pop_to(frames_.rend() - found);
    return Move::kEscape;
  }
  const Frame entry = *found;
  pop_to(frames_.rend() - found - 1);
  if (in_kernel(*step.to) || entry.return_address == step.to_ip) return Move::kReturn;
  if (in_kernel(*entry.site)) return to_user ? leave_kernel(step) : Move::kReturn;
  const Move move =
      resume({{entry.return_address, entry.site, Frame::kSignal}, entry.return_address - kSyscallSize}, step);
  return move == Move::kSignal || move == Move::kExec ? move : Move::kReturn;
}

Move Stack::jump_far(const Step& step) {
  if (const std::optional<Move> move = unwind(step)) return *move;
  if (BranchRole::of(step) != BranchRole::kStackSwitch || TargetRole::of(*step.to) != TargetRole::kAfterCall)
    return Move::kJump;
  // A longjmp whose setjmp has no symbol or came before the trace, or a switch to another stack.
  if (return_to(step.to_ip) || pop_through(function_of(*step.to))) return Move::kReturn;
  pop_to(0);
  return Move::kEscape;
}

// If the step is the end of an exception's flight or of a longjmp, pops what that abandons.
std::optional<Move> Stack::unwind(const Step& step) {
  if (TargetRole::of(*step.to) == TargetRole::kLandingPad) {
    size_t depth = frames_.size();
    while (depth != 0 && !lands_at(*frames_[depth - 1].site, *step.to)) depth--;
    pop_to(depth == 0 ? 0 : depth - 1);
    return depth == 0 ? Move::kEscape : Move::kReturn;
  }
  const auto target = jump_depths_.find(step.to_ip);
  if (target == jump_depths_.end() || target->second.empty()) return {};
  pop_to(target->second.back());
  return Move::kReturn;
}

Move Stack::begin_tracing(const Step& step) {
  const bool after_gap = std::exchange(lost_, false);
  if (const std::optional<Pause> pause = std::exchange(pause_, {})) {
    const Move move = resume(*pause, step);
    if (move != Move::kAstray) return move;
    noted_ = unsure_ = frames_.size();
    if (!return_to(step.to_ip) && function_of(*step.to) != function_of(*pause->frame.site))
      find_footing(*step.to);
    return move;
  }
  if (step.to->image != nullptr && step.to->image->is_entry_point(step.to->offset) && frames_.empty())
    return Move::kExec;
  if (!top_is(Frame::kSignal) && return_to(step.to_ip)) return Move::kReturn;
  if (!after_gap) {
    if (const std::optional<Move> move = unwind(step)) return *move;
    if (TargetRole::of(*step.to) == TargetRole::kFunctionStart) return Move::kCallback;
  }
  const size_t depth = frames_.size();
  while (top_is(Frame::kUntraced)) pop_to(frames_.size() - 1);
  if (after_gap && function_of(*step.to) != lost_in_) find_footing(*step.to);
  return frames_.size() < depth || after_gap ? Move::kReturn : Move::kJump;
}

// The kernel gives the thread back.
Move Stack::resume(const Pause& pause, const Step& step) {
  const auto leads_here = [&](const Pause& one) {
    return step.to_ip == one.frame.return_address || step.to_ip == one.restart;
  };
  if (leads_here(pause)) return Move::kJump;
  const std::optional<Frame> handled = std::exchange(handled_, {});
  if (handled && leads_here({*handled, handled->return_address - kSyscallSize})) return Move::kJump;
  if (step.to->image != nullptr && step.to->image->is_entry_point(step.to->offset)) {
    clear();
    return Move::kExec;
  }
  if (!may_start_function(*step.to)) {
    // sysenter returns to a fixed place in the vDSO, and a restartable sequence to its abort handler.
    return handled || function_of(*step.to) == function_of(*pause.frame.site) ? Move::kJump : Move::kAstray;
  }
  push(handled.value_or(pause.frame));
  return Move::kSignal;
}

void Stack::find_footing(const code::Site& site) {
  if (guesses_) pop_through(function_of(site));
}

void Stack::push(const Frame& frame) {
  if (frames_.size() == kMaxDepth) {
    note("a call stack is more than {} frames deep; its outer half is dropped", kMaxDepth);
    std::vector<Frame> inner(frames_.begin() + kMaxDepth / 2, frames_.end());
    clear();
    frames_ = std::move(inner);
  }
  frames_.push_back(frame);
}

void Stack::pop_to(size_t depth) {
  for (; indexed_ > depth; indexed_--) {
    for (const std::optional<Key>& key : keys_of(frames_[indexed_ - 1])) {
      if (key) index_[*key].pop_back();
    }
  }
  for (; !jump_targets_.empty() && jump_targets_.back().depth > depth; jump_targets_.pop_back())
    jump_depths_[jump_targets_.back().address].pop_back();
  frames_.resize(depth);
  noted_ = std::min(noted_, depth);
  unsure_ = std::min(unsure_, depth);
}

// Pops the innermost frame that has `key`, and all above it. Returns whether there is one.
bool Stack::pop_through(const std::optional<Key>& key) {
  if (!key) return false;
  for (noted_ = frames_.size(); indexed_ < frames_.size(); indexed_++) {
    for (const std::optional<Key>& each : keys_of(frames_[indexed_])) {
      if (each) index_[*each].push_back(indexed_);
    }
  }
  const auto found = index_.find(*key);
  if (found == index_.end() || found->second.empty()) return false;
  pop_to(found->second.back());
  return true;
}

bool Stack::return_to(uint64_t address) {
  if (frames_.empty() || frames_.back().return_address != address) return pop_through(Key(nullptr, address));
  pop_to(frames_.size() - 1);
  return true;
}

std::optional<Stack::Key> Stack::function_of(const code::Site& site) {
  const std::optional<uint64_t> start = function_start(site);
  return start ? std::optional(Key(site.image, *start)) : std::nullopt;
}

std::array<std::optional<Stack::Key>, 2> Stack::keys_of(const Frame& frame) {
  return {Key(nullptr, frame.return_address), function_of(*frame.site)};
}

}  // namespace ptscript::calls
