// --shard. The output is cut at the first line whose time reaches a mark, and the marks divide the bytes of
// the trace evenly. At such a cut every stream stands at its first step at or after the mark, whatever came
// before. So a part can seek to a PSB shortly before its mark, pass over the steps up to it, and go on from
// there.
//
// Two things do depend on all the past: the order of streams whose times are equal, and whether an error in a
// missing file is still printed. A part that meets either starts over from the beginning of the trace,
// without printing, and takes up its output where it had left off.
//
// The switch that a traced kernel is in the midst of depends on the past too, so a part of such a trace never
// seeks.
#pragma once

#include <functional>
#include <string_view>

#include "samples/merger.h"

namespace ptscript::samples {

struct Shard {
  uint64_t number = 1;
  uint64_t count = 1;

  // "K/N". Throws an Error for anything else.
  static Shard parse(std::string_view text);
};

struct ShardedRun {
  const recording::Recording& recording;
  recording::Order order;
  const trace::Trace* trace;  // null if there is none
  Period period;
  Workers& workers;
  Listener& listener;
  // Whether the listener must hear all the trace that precedes the part. It hears all records anyway.
  bool needs_past;
  // Says whether what the listener hears from then on belongs to the part. At first only the first part's
  // does.
  std::function<void(bool)> set_printing;
};

// As Merger::run, for one part.
void run_shard(Shard shard, const ShardedRun& run);

}  // namespace ptscript::samples
