#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "trace/flow.h"

namespace ptscript::samples {

// An instruction on which a period ended.
struct Pick {
  uint32_t unit;   // see Run
  uint32_t index;  // among the instructions of its step
  bool closing;
  uint64_t total;  // the stream's instructions, up to and with it
};

// From a step on, the stream has run for this many cycles.
struct CycleCount {
  uint32_t step;
  bool exact_here;
  uint64_t latest;
  uint64_t last_exact;
};

// For callindent.
struct Indent {
  uint32_t before;  // the spaces before the name
  uint32_t width;   // to pad to; from Indenter::measure, the least that will do
};

// A batch, and what had to be worked out about it in the order of its stream.
struct Flow : std::enable_shared_from_this<Flow> {
  size_t stream = 0;
  uint64_t number = 0;  // from 1, among those of all streams
  std::shared_ptr<trace::Batch> batch;
  std::vector<Pick> picks;
  std::vector<uint64_t> totals;    // instructions up to the end of each step, where they are needed
  std::vector<CycleCount> cycles;  // the first is at step 0
};

// Consecutive units of one flow, all of one thread. A unit is all that has the time of one step: the
// step's closing instruction, its events and its branch, and then the next step's other instructions. Only
// its first step may have an event, unless an Unmerger has joined it.
struct Run {
  const Flow* flow;
  const trace::Context* context;
  uint32_t begin;
  uint32_t end;

  std::span<const trace::Step> steps() const { return flow->batch->steps.subspan(begin, end - begin); }
};

// With CYC packets the streams take turns every few branches, so runs are handed on many at a time.
using Runs = std::span<const Run>;

// A single unit, apart from its run.
struct Unit {
  const Flow* flow;
  const trace::Context* context;
  const trace::Step* step;
  Indent indent;  // of its branch

  uint32_t index() const { return step - flow->batch->steps.data(); }
};
using Units = std::span<const Unit>;

// What a stage has worked out from each stream's context, until the stream has another.
template <class T>
class ByContext {
 public:
  template <class Make>
  [[gnu::always_inline]] const T& of(const Run& run, Make make) {
    if (run.flow->stream >= slots_.size()) [[unlikely]]
      slots_.resize(run.flow->stream + 1);
    Slot& slot = slots_[run.flow->stream];
    if (slot.flow != run.flow->number || slot.context != run.context) [[unlikely]]
      slot = {run.flow->number, run.context, make()};
    return slot.value;
  }

 private:
  struct Slot {
    uint64_t flow = 0;
    const trace::Context* context = nullptr;
    T value{};
  };
  std::vector<Slot> slots_;
};

}  // namespace ptscript::samples
