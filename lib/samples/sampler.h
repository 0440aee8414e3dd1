#pragma once

#include <cstdint>
#include <optional>

#include "samples/flow.h"
#include "samples/itrace.h"
#include "trace/trace.h"

namespace ptscript::samples {

// How often instructions are sampled.
struct Period {
  enum class Kind : uint8_t { kNever, kEvery, kInstructions, kTicks };
  Kind kind = Kind::kNever;
  uint64_t length = 0;

  static Period of(const Itrace& itrace, const trace::Config& config);
  // Whether a sample may stand for more than one instruction.
  bool varies(const trace::Options& options) const;
};

// Keeps one stream's counters, which depend on all its past, and so cannot be kept chunk by chunk.
class Sampler {
 public:
  Sampler(const trace::Trace& trace, Period period);

  // Fills in the rest of a flow whose batch is the stream's next.
  void prepare(Flow& flow);

 private:
  void pick(Flow& flow);
  void pick_in(Flow& flow, uint32_t index);
  uint64_t until_tick_sample();
  void count_cycles(Flow& flow);
  static void mark_picks(Flow& flow);
  void hide_unmarked_times(trace::Batch& batch);
  void restate_ratio(trace::Batch& batch);

  const trace::Trace& trace_;
  Period period_;
  bool counts_;  // whether Flow::totals is needed
  uint64_t total_ = 0;
  uint64_t left_;                  // instructions until the next sample
  uint64_t clock_ = 0;             // the TSC, plus a tick for each instruction since it was told
  uint64_t last_start_ = 0;        // of the last period that was sampled
  bool continuous_ = false;        // a period has begun since tracing did
  bool goes_straight_on_ = false;  // perf reckons `left_` anew only after a branch or a sample
  CycleCount cycles_{};
  uint64_t last_time_ = 0;  // these two are of the last step, which the next batch's first stands for
  code::Flags last_state_ = 0;
  uint64_t last_marked_time_ = 0;
  std::optional<uint16_t> unseen_ratio_;
};

}  // namespace ptscript::samples
