// Serves a period of time. Its sample is the first instruction after the clock has entered the period, and
// between ticks each instruction counts for one: see samples::Sampler. So a sample can fall only just after
// a tick in a new period, or where counting on from the last tick reaches the next one. Only there need
// each block have a step.
#include "trace/walker.h"

namespace ptscript::trace {
namespace {

// The step before a sample's must end at its block, and a tick may come after a block's instructions.
constexpr uint64_t kMargin = 2 * (code::kMaxBlockRoom + 1);

Tick tick_at(size_t step, uint64_t instructions, bool plain, uint64_t tsc) {
  return {static_cast<uint32_t>(step), static_cast<uint32_t>(instructions) & 0x7fff'ffff, plain ? 1U : 0U,
          tsc};
}

}  // namespace

// It takes effect before the instructions of the step in progress.
void Walker::add_tick() {
  batch_->ticks.push_back(tick_at(step_index(), walked_at_step_, true, s_.clock.now()));
  if (options_.grain >= Grain::kBlocks) return;
  if (std::exchange(walked_at_tick_, walked_at_step_) != walked_at_step_) begun_period_ = told_period_;
  const uint64_t now = s_.clock.now();
  told_period_ = now & -options_.period;
  quiet_ticks_ = told_period_ == begun_period_ && options_.period > kMargin ? options_.period - kMargin : 0;
  blocks_from_ =
      now - told_period_ < quiet_ticks_ ? walked_at_step_ + quiet_ticks_ - (now - told_period_) : 0;
}

// Gives the next block a step of its own, and so first ends the one in progress. Any packet but a branch's
// may lead to a tick.
void Walker::single_out_blocks() {
  blocks_from_ = 0;
  if (walked_ != walked_at_step_) write(here(), *block_, s_.ip, state_flags_, 0);
  if (!late_tick_) return;
  // It came in the midst of a step, so it is restated at the end of that.
  auto [tsc, walked, step, walked_at_step] = *std::exchange(late_tick_, {});
  if (walked != walked_at_step) walked_at_step += steps_[step++].instructions;
  batch_->ticks.push_back(tick_at(step, walked_at_step, false, tsc + (walked_at_step - walked)));
}

}  // namespace ptscript::trace
