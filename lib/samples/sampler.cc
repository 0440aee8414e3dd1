// A period of time is rounded down to a power of two ticks, and a sample falls on the first instruction in
// each. The clock is told only now and then, so in between each instruction counts for a tick.
#include "samples/sampler.h"

#include <algorithm>
#include <bit>

namespace ptscript::samples {
namespace {

using trace::Step;

// The steps are in another core's cache, and the processor by itself does not ask for them soon enough.
constexpr size_t kPrefetchDistance = 48;

// Such a step ends a long block, with no branch.
bool ends_for_want_of_room(const Step& step) {
  return (step.traits & ~Step::kPicked) == 0 && step.from != step.to;
}

}  // namespace

Period Period::of(const Itrace& itrace, const trace::Config& config) {
  if (!itrace.samples_instructions() || itrace.quick != 0 || !config.has_tnt) return {};
  const uint64_t length =
      itrace.unit == Itrace::Unit::kNanoseconds ? config.scale.ticks_in(itrace.period) : itrace.period;
  if (length == 0 || (length == 1 && itrace.unit == Itrace::Unit::kInstructions)) return {Kind::kEvery, 1};
  if (itrace.unit == Itrace::Unit::kInstructions) return {Kind::kInstructions, length};
  return {Kind::kTicks, std::bit_floor(length)};
}

bool Period::varies(const trace::Options& options) const {
  if (kind != Kind::kEvery) return kind != Kind::kNever;
  // Instructions go by unsampled outside the windows, and where perf counts one that did not fit.
  return !options.windows.empty() || options.recovery == trace::Recovery::kPerf;
}

Sampler::Sampler(const trace::Trace& trace, Period period)
    : trace_(trace),
      period_(period),
      counts_(trace.options().cycles ||
              (period.kind == Period::Kind::kEvery && period.varies(trace.options()))),
      left_(period.length) {}

void Sampler::prepare(Flow& flow) {
  trace::Batch& batch = *flow.batch;
  // The walk may have moved its time on for a step that it had yet to finish.
  if (last_time_ != 0) batch.steps.front().time = last_time_;
  last_time_ = batch.steps.back().time;
  batch.steps.front().flags = last_state_;
  last_state_ = batch.steps.back().flags & code::flag::kState;
  if (counts_) {
    flow.totals.reserve(batch.steps.size());
    uint64_t total = total_;
    for (const Step& step : batch.steps) flow.totals.push_back(total += step.instructions);
  }
  if (period_.kind > Period::Kind::kEvery) pick(flow);
  if (counts_) total_ = flow.totals.back();
  if (trace_.options().cycles) count_cycles(flow);
  if (!trace_.marks_blocks()) mark_picks(flow);
  if (!trace_.marks_blocks() && trace_.options().grain == trace::Grain::kBlocks) hide_unmarked_times(batch);
  if (!trace_.options().windows.empty()) restate_ratio(batch);
}

void Sampler::pick(Flow& flow) {
  const trace::Batch& batch = *flow.batch;
  auto tick = batch.ticks.begin();
  for (uint32_t index = 1; index < batch.steps.size();) {
    for (; tick != batch.ticks.end() && tick->step <= index; ++tick) clock_ = tick->tsc;
    // Most steps lie well inside a period, and need only be counted.
    const uint64_t elapsed = clock_ + (continuous_ ? 0 : 1) - last_start_;
    const uint64_t room = period_.kind == Period::Kind::kInstructions
                              ? left_
                              : period_.length - std::min(elapsed, period_.length);
    const size_t end =
        tick != batch.ticks.end() ? std::min<size_t>(tick->step, batch.steps.size()) : batch.steps.size();
    uint64_t passed = 0;
    if (!goes_straight_on_ && tick != batch.ticks.begin() && tick != batch.ticks.end() &&
        tick[-1].step == index && tick[-1].plain != 0 &&
        static_cast<uint64_t>(tick->instructions - tick[-1].instructions) < room) {
      passed = tick->instructions - tick[-1].instructions;
      index = end;
    }
    for (; index < end && !goes_straight_on_; index++) {
      const Step& step = batch.steps[index];
      __builtin_prefetch(&step + kPrefetchDistance);
      if (passed + step.instructions >= room || (step.flags & code::flag::kTraceEnd) != 0 ||
          step.is(Step::kEvent))
        break;
      passed += step.instructions;
    }
    total_ += passed;
    clock_ += passed;
    left_ -= passed;
    if (index < end) pick_in(flow, index++);
  }
  if (tick != batch.ticks.end()) clock_ = batch.ticks.back().tsc;
}

void Sampler::pick_in(Flow& flow, uint32_t index) {
  const Step& step = flow.batch->steps[index];
  // A walk that ends at once, at an interrupt or for want of code, can still begin a period.
  if (period_.kind == Period::Kind::kTicks && step.instructions == 0 &&
      ((step.flags & code::flag::kAsync) != 0 ||
       (step.is(Step::kError) && flow.batch->event_at(index).error == trace::ErrorCode::kNoInstruction))) {
    until_tick_sample();
  }
  for (uint32_t done = 0; done < step.instructions;) {
    if (period_.kind == Period::Kind::kTicks && !std::exchange(goes_straight_on_, false))
      left_ = until_tick_sample();
    const uint32_t passed = std::min<uint64_t>(left_, step.instructions - done);
    done += passed;
    total_ += passed;
    clock_ += passed;
    left_ -= passed;
    if (left_ != 0) {
      goes_straight_on_ = period_.kind == Period::Kind::kTicks && ends_for_want_of_room(step);
      break;
    }
    left_ = period_.length;
    const uint64_t start = clock_ & -period_.length;
    last_start_ = start > last_start_ ? start : last_start_ + period_.length;
    const bool last = done == step.instructions;
    const bool closing = last && step.is(Step::kClosing);
    if (last && step.is(Step::kMismatch)) continue;
    flow.picks.push_back({closing ? index : index - 1, done - 1, closing, total_});
    flow.batch->steps[flow.picks.back().unit].traits |= Step::kPicked;
  }
  if (step.instructions == 0) goes_straight_on_ = false;
  const bool restarts =
      step.is(Step::kEvent) && (flow.batch->event_at(index).kinds & trace::Event::kRestart) != 0;
  if ((step.flags & code::flag::kTraceEnd) != 0 || restarts) continuous_ = false;
}

// After a pause in the tracing the period in progress is not sampled, or every system call would be.
uint64_t Sampler::until_tick_sample() {
  const uint64_t time = clock_ + (continuous_ ? 0 : 1);
  const uint64_t start = time & -period_.length;
  if (start > last_start_) {
    if (continuous_) return 1;
    last_start_ = start;
    continuous_ = true;
  }
  return start < last_start_ ? period_.length : period_.length - (time - start);
}

// A count is exact at the branch that its packet belongs to, but only a sample there can show it.
void Sampler::count_cycles(Flow& flow) {
  flow.cycles.push_back({0, false, cycles_.latest, cycles_.last_exact});
  auto pick = flow.picks.begin();
  for (const trace::CycleReading& reading : flow.batch->readings) {
    cycles_.latest += reading.cycles;
    if (reading.step >= flow.batch->steps.size()) continue;
    while (pick != flow.picks.end() && pick->unit < reading.step) ++pick;
    const bool seen = period_.kind == Period::Kind::kEvery ||
                      !flow.batch->steps[reading.step].is(Step::kClosing) ||
                      flow.batch->steps[reading.step].is(Step::kBranch) ||
                      (pick != flow.picks.end() && pick->unit == reading.step && pick->closing);
    if (reading.exact && seen) cycles_.last_exact = cycles_.latest;
    flow.cycles.push_back({reading.step, reading.exact && seen, cycles_.latest, cycles_.last_exact});
  }
}

// perf may turn to another stream at a sample too.
void Sampler::mark_picks(Flow& flow) {
  std::vector<trace::TimeMark>& times = flow.batch->times;
  const size_t marked = times.size();
  size_t after = 0;
  for (const Pick& pick : flow.picks) {
    const Step& step = flow.batch->steps[pick.unit];
    while (after != marked && times[after].step <= pick.unit) after++;
    if (!step.is(Step::kError) && (after == 0 || times[after - 1].tsc != step.time))
      times.emplace_back(pick.unit, step.time);
  }
  std::ranges::inplace_merge(times, times.begin() + marked, {}, &trace::TimeMark::step);
}

// What is found in a mere block, as a probe is, must not seem later than the other streams' next steps.
// Those that have a new time lie just before a mark, an event or the end of the batch.
void Sampler::hide_unmarked_times(trace::Batch& batch) {
  const auto hide_before = [&, steps = batch.steps](size_t end) {
    size_t begin = end;
    while (begin != 0 &&
           !steps[begin - 1].is(Step::kBranch | Step::kEvent | Step::kInstruction | Step::kPicked))
      begin--;
    const uint64_t time = begin != 0 ? steps[begin - 1].time : last_marked_time_;
    for (Step& step : steps.subspan(begin, end - begin)) step.time = time;
  };
  for (const trace::TimeMark& mark : batch.times) hide_before(mark.step);
  for (const trace::Event& event : batch.events) hide_before(event.step);
  hide_before(batch.steps.size());
  last_marked_time_ = batch.steps.back().time;
}

// A change of the core's frequency outside the windows is told at the first step inside one.
void Sampler::restate_ratio(trace::Batch& batch) {
  const std::vector<trace::Window>& windows = trace_.options().windows;
  for (uint32_t index = 1; index < batch.steps.size(); index++) {
    Step& step = batch.steps[index];
    const bool tells = step.is(Step::kEvent) && (batch.event_at(index).kinds & trace::Event::kRatio) != 0;
    if ((!tells && !unseen_ratio_) || step.is(Step::kError) || !step.is(Step::kBranch | Step::kEvent))
      continue;
    const auto window = std::ranges::lower_bound(windows, step.time, {}, &trace::Window::last);
    if (window == windows.end() || step.time < window->first) {
      if (tells) unseen_ratio_ = batch.event_at(index).ratio;
      continue;
    }
    if (!tells) {
      trace::Event& event = batch.add_event_at(index, step);
      event.kinds |= trace::Event::kRatio;
      event.ratio = *unseen_ratio_;
    }
    unseen_ratio_.reset();
  }
}

}  // namespace ptscript::samples
