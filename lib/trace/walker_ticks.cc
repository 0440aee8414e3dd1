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

// The instructions from now on in which no period begins, if the clock has just been told.
uint64_t Walker::quiet_stretch() const {
  const uint64_t elapsed = s_.clock.now() - begun_period_;
  const bool is_begun = begun_period_ == told_period_ && s_.clock.now() >= begun_period_;
  return is_begun && elapsed + kMargin < options_.period ? options_.period - kMargin - elapsed : 0;
}

// It takes effect before the instructions of the step in progress.
void Walker::add_tick() {
  batch_->ticks.push_back(tick_at(step_index(), walked_at_step_, true, s_.clock.now()));
  if (options_.grain >= Grain::kBlocks) return;
  if (std::exchange(walked_at_tick_, walked_at_step_) != walked_at_step_) begun_period_ = told_period_;
  told_period_ = s_.clock.now() & -options_.period;
  const uint64_t quiet = quiet_stretch();
  blocks_from_ = quiet != 0 ? walked_at_step_ + quiet : 0;
}

// CYC packets tell the time every few blocks. Of those in a quiet stretch only the last matters.
void Walker::add_cyc_tick() {
  if (const uint64_t quiet = walked_ < blocks_from_ ? quiet_stretch() : 0; quiet != 0) {
    blocks_from_ = std::min(blocks_from_, walked_ + quiet);
    late_tick_ = {s_.clock.now(), walked_, step_index(), walked_at_step_};
    return;
  }
  single_out_blocks();
  add_tick();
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
