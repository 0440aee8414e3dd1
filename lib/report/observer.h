// The flow as reports see it: the calls that are in scope, each of which begins and ends exactly once.
#pragma once

#include "report/functions.h"

namespace ptscript::report {

// What a thread has spent, or a difference between two such readings.
struct Cost {
  uint64_t instructions = 0;  // in scope
  uint64_t time = 0;          // in TSC ticks; a reading is the time stamp counter itself
  uint64_t untraced = 0;      // the part of the time in which the thread was not traced
  uint64_t cycles = 0;

  uint64_t traced() const { return time - untraced; }
  Cost operator-(const Cost& other) const {
    return {instructions - other.instructions, time - other.time, untraced - other.untraced,
            cycles - other.cycles};
  }
  void operator+=(const Cost& other) {
    instructions += other.instructions;
    time += other.time;
    untraced += other.untraced;
    cycles += other.cycles;
  }
};

struct Thread {
  uint32_t index = 0;  // in the order of first sight
  machine::ThreadView view;
  Cost now;
};

// How a call began.
enum class Entry : uint8_t {
  kCalled,
  kInterrupt,  // a signal's or an interrupt's handler, which the function beneath did not call
  kFound,      // it was running when the trace began or resumed
};

class Observer {
 public:
  virtual ~Observer() = default;

  // `ordinal` is 0 unless it is a call of the scope's subject.
  virtual void on_enter(const Thread& /*thread*/, FunctionId /*function*/, Entry /*entry*/,
                        uint64_t /*ordinal*/) {}
  // Of the innermost. It is `cut` if it holds a gap, or the trace lacks one of its ends.
  virtual void on_leave(const Thread& /*thread*/, bool /*cut*/) {}
  // The thread has no calls left, and will not come again.
  virtual void on_end(const Thread& /*thread*/) {}
  // No thread will.
  virtual void on_finish() {}
  virtual void on_gap(const Thread& /*thread*/, std::string_view /*cause*/) {}
  virtual void on_ptwrite(const Thread& /*thread*/, uint64_t /*value*/) {}

  // Each of the last two is sure to be called only if it is wanted, which slows the pass.
  virtual bool wants_blocks() const { return false; }
  virtual bool wants_probes() const { return false; }
  // The step's instructions, which are in scope, are the first of the block.
  virtual void on_block(const Thread& /*thread*/, const code::Block& /*block*/, const trace::Step& /*step*/) {
  }
  virtual void on_probe(const Thread& /*thread*/, const binary::Probe& /*probe*/) {}
};

// An observer's state for each thread.
template <class State>
class PerThread {
 public:
  State& operator[](const Thread& thread) {
    if (thread.index >= count_) [[unlikely]]
      states_.resize(count_ = thread.index + 1);
    return known(thread);
  }
  // For a thread that has had its state before.
  State& known(const Thread& thread) { return states_[thread.index]; }

 private:
  std::vector<State> states_;
  uint32_t count_ = 0;  // of those, without a division
};

}  // namespace ptscript::report
