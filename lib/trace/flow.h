// What a walk yields: the flow of control as a row of steps, and beside it the few things that are not
// control flow. Branch lines, instruction samples, call stacks and reports are all views of this.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/arena.h"
#include "code/block.h"
#include "machine/machine.h"
#include "trace/packet.h"

namespace ptscript::trace {

// What has a step. Each grain has all the steps of those before it. With Options::windows, so has the first
// branch at each time, and with Options::wants_branch, each that it wants.
enum class Grain : uint8_t {
  kEvents,        // events, and the first branch after one or in a new context
  kCalls,         // calls, returns and indirect jumps
  kFunctions,     // each branch that leads into another symbol than the last one did, or has a new time
  kBranches,      // each branch taken
  kBlocks,        // each block: its instructions begin where the step before it leads
  kInstructions,  // the same, for a reader that makes a sample of every instruction
};

// Some instructions ran, and then control went from `from` to `to`.
struct Step {
  enum Trait : uint8_t {
    kBranch = 1 << 0,       // perf would call it a branch
    kClosing = 1 << 1,      // `from` is the last of the instructions, and the end of its block
    kMismatch = 1 << 2,     // the last of the instructions did not fit the trace
    kInstruction = 1 << 3,  // all that is known is that `from` ran: see Options::quick
    kEvent = 1 << 4,        // the batch has an Event for it
    kTarget = 1 << 5,       // its samples show `to`, as a branch's do
    kError = 1 << 6,        // its Event is an error
    kPicked = 1 << 7,       // for samples::Sampler to set: a period ends here, or before the next step
  };

  const code::Site* from;  // the start of a block, unless kClosing
  const code::Site* to;    // the start of a block
  uint64_t from_ip;        // 0 where tracing begins
  uint64_t to_ip;          // 0 where tracing ends at an unknown target
  // In TSC ticks, and by perf's rules. A closing instruction has this time, and the others have that of
  // the step before. In a trace without time it is a Moment.
  uint64_t time;
  uint32_t instructions;
  code::Flags flags;
  uint8_t traits;
  uint8_t size;  // of the closing instruction, or 0

  bool is(unsigned any) const { return (traits & any) != 0; }
};

inline constexpr size_t kStepsAhead = 128;

// For a loop over steps that looks at their sites. The steps may be in a far core's cache, and the sites in
// none.
[[gnu::always_inline]] inline void prefetch_after(const Step& step, const Step& last) {
  constexpr ptrdiff_t kSitesAhead = 16;
  __builtin_prefetch(reinterpret_cast<const char*>(&step) + kStepsAhead * sizeof step);
  const Step& later = *std::min(&step + kSitesAhead, &last);
  __builtin_prefetch(later.from);
  __builtin_prefetch(later.to);
}

// The numbers are perf's.
enum class ErrorCode : uint8_t {
  kNone = 0,
  kBadPacket = 3,
  kNoInstruction = 5,
  kMismatch = 6,
  kOverflow = 7,
  kLostData = 8,
  kEndlessLoop = 10,
  kBrokenPtwrite = 11,
};

// All that happened at one step beside the branch.
struct Event {
  enum Kind : uint16_t {
    kPebs = 1 << 0,
    kControlFlow = 1 << 1,  // Event Trace
    kInterruptFlag = 1 << 2,
    kPsb = 1 << 3,
    kRatio = 1 << 4,
    kMwait = 1 << 5,
    kPowerEntry = 1 << 6,
    kExecutionStop = 1 << 7,
    kPowerExit = 1 << 8,
    kTransaction = 1 << 9,
    kPtwrite = 1 << 10,
    kRestart = 1 << 11,  // another snapshot begins
    kLoss = 1 << 12,     // data was lost before this step
    kTimeFalls = 1 << 13,
  };

  uint32_t step = 0;
  uint16_t kinds = 0;
  ErrorCode error = ErrorCode::kNone;
  bool at_ip = false;  // a FUP gave the exact place
  bool interrupts_on = false;
  uint16_t ratio = 0;         // the payloads of CBR,
  uint16_t control_flow = 0;  // CFE,
  uint64_t ptwrite = 0;       // and so on
  uint64_t mwait = 0;
  uint64_t power_entry = 0;
  uint64_t power_exit = 0;
  uint64_t psb_position = 0;
  uint64_t error_time = 0;
  std::vector<Packet> data;                   // EVD; BBP and BIP
  const binary::Image* missing = nullptr;     // the file that `from` lies in, if it cannot be read
  const code::Block* stale = nullptr;         // perf shows its last instruction for a step that has none
  const machine::Arrival* awaited = nullptr;  // at __switch_to: the stream goes on after this record

  bool operator==(const Event&) const = default;
};

// From a step on, the trace is this thread's.
struct Context {
  uint32_t step = 0;
  int32_t cpu = -1;
  machine::ThreadView thread;
};

// A place where perf may turn to another stream: the first branch or event at a new time. It need have no
// step of its own, and then lies before `step`. An error is no such place. A time may be marked more than
// once.
struct TimeMark {
  TimeMark() {}  // NOLINT(modernize-use-equals-default): room for marks is not to be cleared
  TimeMark(size_t at, uint64_t time) : step(at), tsc(time) {}

  uint32_t step;
  uint64_t tsc;
};

// Before the instructions of a step, a packet told the time.
struct Tick {
  uint32_t step;
  uint32_t instructions : 31;  // in the batch's steps before it
  uint32_t plain : 1;          // up to the next tick, all steps are ordinary branches
  uint64_t tsc;
};

// At the end of a step, this many more cycles had passed.
struct CycleReading {
  uint32_t step;
  bool exact;
  uint64_t cycles;
};

// A stretch of one stream's flow. Step 0 only says where the last batch ended.
struct Batch {
  std::span<Step> steps;
  std::vector<Event> events;
  std::vector<Context> contexts;       // the first is at step 0
  std::vector<TimeMark> times;         // they fall only at an event, or just after an error
  std::vector<Tick> ticks;             // with Options::period
  std::vector<CycleReading> readings;  // with Options::cycles
  bool has_cyc = false;

  // Where the steps lie. It outlasts them, so that a batch can be used again.
  Pages storage;

  const Event& event_at(size_t step) const {
    return *std::partition_point(events.begin(), events.end(),
                                 [&](const Event& one) { return one.step < step; });
  }
  // The step's event, which may be a new and blank one.
  Event& add_event_at(uint32_t index, Step& step) {
    const auto event = std::ranges::lower_bound(events, index, {}, &Event::step);
    const bool is_new = !step.is(Step::kEvent);
    step.traits |= Step::kEvent;
    return is_new ? *events.insert(event, {.step = index}) : *event;
  }
};

}  // namespace ptscript::trace
