// PEBS through PT (`perf record -e event/aux-output/`): the processor writes a counter's sample into the
// trace, and not into a buffer of its own. Here it becomes the sample record that the kernel would have made.
#pragma once

#include <functional>
#include <map>

#include "samples/catalog.h"

namespace ptscript::samples {

class Pebs {
 public:
  // The catalog must have a source for Kind::kPebs.
  Pebs(const recording::Recording& recording, const trace::Trace& trace, const Catalog& catalog)
      : recording_(recording), trace_(trace), catalog_(catalog) {}

  // AUX_OUTPUT_HW_ID says which event a counter serves from now on.
  void learn_from(const recording::Record& record);
  // Gives a sample for each counter that overflowed. `at` has the step and its event.
  void expand(const Sample& at, const std::function<void(const Sample&)>& take) const;

 private:
  struct Counter {
    const recording::Event* event;
    uint64_t id;
  };
  class Items;

  void make(const Sample& at, const Items& items, Counter counter,
            const std::function<void(const Sample&)>& take) const;

  const recording::Recording& recording_;
  const trace::Trace& trace_;
  const Catalog& catalog_;
  std::map<std::pair<int32_t, uint64_t>, Counter> counters_;  // by CPU or thread, and number
};

}  // namespace ptscript::samples
