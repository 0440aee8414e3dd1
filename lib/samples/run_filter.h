#pragma once

#include "samples/flow.h"
#include "trace/trace.h"

namespace ptscript::samples {

// Chooses the parts of the flow that make samples, for a choice that needs a later layer.
class RunFilter {
 public:
  virtual ~RunFilter() = default;

  // Whether the trace must have a step for each block.
  virtual bool needs_blocks() const = 0;
  // `trace` is null if there is none. This and `finish` throw an Error if the choice cannot be met.
  virtual void start(const trace::Trace* trace) = 0;
  // Takes every run in order. The part that it returns may be empty.
  virtual Run clip(const Run& run) = 0;
  // Whether the thread is in a chosen part just now.
  virtual bool is_in(int32_t tid) const = 0;
  virtual void finish() = 0;
};

}  // namespace ptscript::samples
