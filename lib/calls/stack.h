#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "calls/roles.h"
#include "trace/trace.h"

namespace ptscript::calls {

// A stack that would grow deeper loses its outer half. 8 MiB hold half as many of the smallest frames.
inline constexpr size_t kMaxDepth = 1 << 20;

// A call that has not returned.
struct Frame {
  enum Kind : uint8_t {
    kCall,
    kUntraced,  // the callee is outside the address filter
    kThunk,     // it will not return: its return address is replaced or dropped
    kKernel,    // a system call or an interrupt
    kSignal,
  };

  uint64_t return_address = 0;
  const code::Site* site = nullptr;  // of the call, or of what was interrupted
  Kind kind = kCall;
};

// What a step meant.
enum class Move : uint8_t {
  kJump,      // the same call goes on, in this function or by a tail call
  kCall,      // there is a new frame
  kReturn,    // an earlier call goes on, after a return, a longjmp or an exception
  kEscape,    // a call goes on that the trace did not show being made
  kSignal,    // there is a new frame, for a handler
  kCallback,  // code that is not traced has called a function
  kAstray,    // tracing resumed where nothing led: some is missing
  kExec,      // a new program begins
};

// The key of the stack that a thread's steps belong to.
uint64_t owner_of(const trace::Context& context);

// One thread's calls, as far as the trace has shown them. A step takes amortized logarithmic time at worst.
class Stack {
 public:
  explicit Stack(trace::Recovery recovery = trace::Recovery::kSafe)
      : guesses_(recovery == trace::Recovery::kSafe) {}

  // Outermost first.
  std::span<const Frame> frames() const { return frames_; }

  // Takes each step of the thread that is a branch.
  [[gnu::always_inline]] Move follow(const trace::Step& step) {
    namespace flag = code::flag;
    const code::Flags kind = step.flags & ~(flag::kState | flag::kBranch);
    if (lost_ || !step.is(trace::Step::kClosing)) [[unlikely]]
      return follow_rare(step);
    if (kind == flag::kConditional) return Move::kJump;
    if (kind == flag::kReturn) {
      if (frames_.size() <= noted_ || frames_.back().return_address != step.to_ip) return leave(step);
      frames_.pop_back();
      return Move::kReturn;
    }
    const BranchRole::Kind role = BranchRole::of(step);
    if (kind == flag::kCall && role == BranchRole::kOrdinary && frames_.size() < kMaxDepth) {
      frames_.push_back({step.from_ip + step.size, step.from});
      return Move::kCall;
    }
    if (kind != 0) return follow_rare(step);
    return role == BranchRole::kOrdinary || TargetRole::of(*step.to) < TargetRole::kAfterCall
               ? Move::kJump
               : jump_far(step);
  }

  // Takes each step that has an event, before `follow`. Returns whether part of the flow is missing there.
  bool notice(const trace::Step& step, const trace::Event& event);

  void clear() { *this = Stack(guesses_ ? trace::Recovery::kSafe : trace::Recovery::kPerf); }

 private:
  // A function, or with no image a return address.
  using Key = std::pair<const binary::Image*, uint64_t>;
  // Where setjmp will return again, and the depth of its caller.
  struct JumpTarget {
    uint64_t address;
    size_t depth;
  };
  // Where the thread went into a kernel that is not traced.
  struct Pause {
    Frame frame;
    uint64_t restart;  // the instruction itself, should it run again
  };

  Move follow_rare(const trace::Step& step);
  Move enter(const trace::Step& step);
  Move leave(const trace::Step& step);
  Move leave_kernel(const trace::Step& step);
  Move jump_far(const trace::Step& step);
  Move begin_tracing(const trace::Step& step);
  Move resume(const Pause& pause, const trace::Step& step);
  std::optional<Move> unwind(const trace::Step& step);
  void find_footing(const code::Site& site);

  void push(const Frame& frame);
  void pop_to(size_t depth);
  bool pop_through(const std::optional<Key>& key);
  bool return_to(uint64_t address);
  bool top_is(Frame::Kind kind) const { return !frames_.empty() && frames_.back().kind == kind; }
  static std::optional<Key> function_of(const code::Site& site);
  static std::array<std::optional<Key>, 2> keys_of(const Frame& frame);

  std::vector<Frame> frames_;
  // No member below refers to a frame from this depth on, so such a frame can simply be dropped.
  size_t noted_ = 0;
  bool lost_ = false;  // a gap has just passed
  bool guesses_;
  size_t indexed_ = 0;                        // frames in `index_`, which only a search brings up to date
  std::map<Key, std::vector<size_t>> index_;  // their depths
  size_t unsure_ = 0;                         // frames from before the last gap
  std::vector<JumpTarget> jump_targets_;      // in order of depth
  std::map<uint64_t, std::vector<size_t>> jump_depths_;  // the same, by address
  std::optional<Key> lost_in_;
  std::optional<Pause> pause_;
  std::optional<Frame> handled_;  // the frame of a signal whose handler has returned
};

}  // namespace ptscript::calls
