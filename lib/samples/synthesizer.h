// Turns runs of the flow into perf's samples. It is a template so that the printer, as its sink, is
// compiled into the loop: a sample then never leaves the registers.
#pragma once

#include <algorithm>

#include "samples/catalog.h"
#include "samples/flow.h"
#include "samples/sampler.h"
#include "samples/selection.h"
#include "samples/unit_queue.h"

namespace ptscript::samples {

// Where in its stream a sample was made.
struct Position {
  uint32_t unit;
  bool closing;    // at the unit's own step, as opposed to among the instructions after it
  uint32_t index;  // among those
  const Pick* pick = nullptr;
};

// Thread-safe. A sink has:
//   void on_usual(Sample&, Position, size_t stream, uint64_t tsc);   for most samples of usual_source()
//   auto for_any();                      for all others, something with on_sample(Sample&, Position)
//   void prefetch(const trace::Step& soon, const trace::Step& later);
//   bool judges_places();                whether it drops the branches from places that are not selected
// It may set a sample's period, indent and past.
class Synthesizer {
 public:
  Synthesizer(const trace::Trace& trace, const Catalog& catalog, const Itrace& itrace, Period period,
              bool wants_instructions);

  const trace::Trace& trace() const { return trace_; }
  // Whether a run can yield any sample at all.
  bool makes_samples() const { return makes_samples_; }
  // Whether only the units whose steps have one of kRareTraits can.
  bool is_sparse() const { return may_skim_ && wanted_flags_ == 0; }
  static constexpr unsigned kRareTraits =
      trace::Step::kEvent | trace::Step::kInstruction | trace::Step::kPicked;
  // About how many samples a unit yields, in sixteenths: one of a run, and one that may_yield.
  unsigned density(bool judges_places) const;
  unsigned density_of_chosen() const { return may_skim_ ? 16 : density(false); }

  bool is_wanted_branch(const trace::Step& step) const {
    return step.is(trace::Step::kBranch) && (step.flags & wanted_flags_) != 0;
  }
  bool may_yield(const trace::Step& step) const {
    return (step.flags & wanted_flags_) != 0 || step.is(kRareTraits) || !may_skim_;
  }
  // Its sample, but for the thread and the time.
  Sample branch_of(const trace::Step& step) const {
    Sample sample{.source = branches_};
    set_branch(sample, step);
    return sample;
  }

  // Whether there is more to do than branches and events.
  bool is_detailed() const { return detailed_; }
  // Null if there is none.
  const Source* usual_source() const {
    return !detailed_ ? branches_ : periodic_.size() == 1 ? periodic_[0] : nullptr;
  }

  template <class Sink>
  [[gnu::always_inline]] void expand(Runs runs, Sink& sink) const {
    detailed_ ? expand_in_detail(runs, sink) : expand_branches(runs, sink);
  }

  // These two take Runs or Units.
  template <class Sink>
  [[gnu::always_inline]] void expand_branches(auto stretch, Sink&& sink) const {
    Sample sample{.source = branches_};
    for_each_unit(stretch, sink, [&](const Unit& at) __attribute__((always_inline)) {
      const trace::Step& step = *at.step;
      // The branches that come this far are wanted.
      if ((step.traits & (kRareTraits | trace::Step::kBranch)) != trace::Step::kBranch) [[unlikely]] {
        if (step.is(kRareTraits)) expand_step(*at.flow, at.context, step, at.indent, nullptr, sink.for_any());
        return;
      }
      sample.time = time_of(step.time);
      sample.context = at.context;
      set_branch(sample, step);
      sample.indent = at.indent;
      sink.on_usual(sample, {at.index(), true, 0}, at.flow->stream, step.time);
    });
  }

  template <class Sink>
  [[gnu::always_inline]] void expand_in_detail(auto stretch, Sink&& sink) const {
    const Flow* picks_flow = nullptr;
    const Pick* pick = nullptr;
    const Pick* picks_end = nullptr;
    const auto picked = [&](uint32_t unit) { return pick != picks_end && pick->unit == unit; };
    const bool sparse = !every_ && !catalog_.has_probes();
    const Source* const usual = usual_source();
    Sample sample{.target = nowhere_};
    for_each_unit(stretch, sink, [&](const Unit& at) __attribute__((always_inline)) {
      const trace::Step& step = *at.step;
      if (sparse && !step.is(kRareTraits) && !is_wanted_branch(step)) return;
      const std::span<const trace::Step> steps = at.flow->batch->steps;
      const uint32_t unit = at.index();
      if (std::exchange(picks_flow, at.flow) != at.flow) pick = picks_end = nullptr;
      if (step.is(trace::Step::kPicked) && !picked(unit)) {
        pick = std::to_address(std::ranges::lower_bound(at.flow->picks, unit, {}, &Pick::unit));
        picks_end = std::to_address(at.flow->picks.end());
      }
      expand_step(*at.flow, at.context, step, at.indent, picked(unit) && pick->closing ? pick++ : nullptr,
                  sink.for_any());
      if (unit + 1 == steps.size() || steps[unit + 1].instructions == 0) return;

      const trace::Step& next = steps[unit + 1];
      const code::Block& block = code::Block::starting_at(*step.to);
      const bool probed = catalog_.has_probes() && has_probe(block);
      if (!every_ && !probed && !picked(unit)) return;
      const std::span<const code::Instruction> listing = block.instructions();
      const uint32_t count = std::min<size_t>(
          next.instructions - (next.is(trace::Step::kClosing | trace::Step::kMismatch) ? 1 : 0),
          listing.size());
      sample.context = at.context;
      sample.time = time_of(step.time);
      sample.flags = (next.is(trace::Step::kClosing) ? next.flags : step.flags) &
                     (code::flag::kInTx | code::flag::kInterruptsOff);
      sample.ip = step.to_ip;
      for (uint32_t index = 0; index < count; sample.ip += listing[index++].size) {
        sample.instruction = &listing[index];
        sample.site = &listing[index].site;
        if (probed && (sample.source = catalog_.probe_within(*sample.site, 1)) != nullptr) {
          deliver(sample, {unit, false, index}, sink.for_any());
        }
        if (every_ || (picked(unit) && pick->index == index)) {
          const Position position{unit, false, index, every_ ? nullptr : pick++};
          if (usual != nullptr) [[likely]] {
            sample.source = usual;
            sink.on_usual(sample, position, at.flow->stream, step.time);
          } else {
            deliver_periodic(sample, position, sink.for_any());
          }
        }
      }
      while (picked(unit)) pick++;
    });
  }

 private:
  static constexpr size_t kPrefetchDistance = 8;

  uint64_t time_of(uint64_t tsc) const { return timed_ ? scale_.to_time(tsc) : 0; }
  static void set_branch(Sample& sample, const trace::Step& step) {
    sample.ip = step.from_ip;
    sample.addr = step.to_ip;
    sample.site = step.from;
    sample.target = step.to;
    sample.flags = step.flags;
  }
  const code::Instruction* instruction_of(const trace::Step& step, const trace::Event* event) const;
  bool has_probe(const code::Block& block) const;

  // Visits the units that may matter.
  template <class Sink, class Visit>
  [[gnu::always_inline]] void for_each_unit(Runs runs, Sink& sink, Visit visit) const {
    const bool judges = sink.judges_places();
    const code::Flags wanted = wanted_flags_;
    for (UnitQueue units(runs); units.has_more();) {
      units.refill();
      if (may_skim_ && (wanted != code::flag::kBranch || judges)) {
        units.skim([=](const trace::Step& step) __attribute__((always_inline)) {
          const bool selected = !judges || !Selection::is_known_to_refuse(*step.from);
          return (((step.flags & wanted) != 0) & selected) | step.is(kRareTraits);
        });
      }
      for (size_t at = 0, ready = units.release(); at != ready; at++) {
        __builtin_prefetch(&units.step(at + UnitQueue::kAhead));
        sink.prefetch(units.step(at + kPrefetchDistance), units.step(at + 2 * kPrefetchDistance));
        visit({units.run(at).flow, units.run(at).context, &units.step(at), {}});
      }
    }
  }
  template <class Sink, class Visit>
  [[gnu::always_inline]] void for_each_unit(Units units, Sink& sink, Visit visit) const {
    const auto step = [units](size_t at) { return units[std::min(at, units.size() - 1)].step; };
    for (size_t at = 0; at != units.size(); at++) {
      __builtin_prefetch(step(at + UnitQueue::kAhead));
      sink.prefetch(*step(at + kPrefetchDistance), *step(at + 2 * kPrefetchDistance));
      visit(units[at]);
    }
  }

  // For the places that are not worth a copy of the sink's code. The sink may change the sample, so one that
  // is needed again goes by way of `deliver`, which copies it.
  template <class Sink>
  [[gnu::noinline]] static void hand_over(Sample& sample, const Position& position, Sink&& sink) {
    sink.on_sample(sample, position);
  }
  template <class Sink>
  [[gnu::always_inline]] static void deliver(Sample sample, Position position, Sink&& sink) {
    hand_over(sample, position, sink);
  }

  template <class Sink>
  void deliver_periodic(Sample sample, Position position, Sink&& sink) const {
    for (const Source* source : periodic_) {
      sample.source = source;
      deliver(sample, position, sink);
    }
  }

  // All the samples at a step itself, in perf's order.
  template <class Sink>
  [[gnu::noinline]] void expand_step(const Flow& flow, const trace::Context* context, const trace::Step& step,
                                     Indent indent, const Pick* pick, Sink&& sink) const {
    const uint32_t unit = &step - flow.batch->steps.data();
    const trace::Event* event = step.is(trace::Step::kEvent) ? &flow.batch->event_at(unit) : nullptr;
    const Position position{unit, true, 0, pick};
    Sample sample{.context = context, .time = time_of(step.time), .event = event};
    set_branch(sample, step);
    if (!step.is(trace::Step::kBranch | trace::Step::kTarget)) {
      sample.addr = 0;
      sample.target = nowhere_;
    }
    if (wants_instructions_) sample.instruction = instruction_of(step, event);

    const auto sample_events = [&](std::span<const EventSample> kinds) {
      for (const EventSample& kind : kinds) {
        if ((event->kinds & kind.event) == 0 || catalog_.of(kind.sample) == nullptr) continue;
        Sample one = sample;
        one.source = catalog_.of(kind.sample);
        if (kind.sample == Kind::kPsb || (sample.ip == 0 && kind.sample != Kind::kInterruptFlag))
          one.flags = 0;
        deliver(one, position, sink);
      }
    };
    if (event != nullptr) sample_events(kBeforeInstruction);
    if (pick != nullptr || step.is(trace::Step::kInstruction) || (every_ && step.is(trace::Step::kClosing))) {
      deliver_periodic(sample, position, sink);
    }
    if (event != nullptr) sample_events(kAfterInstruction);
    if (is_wanted_branch(step)) {
      sample.source = branches_;
      sample.indent = indent;
      hand_over(sample, {unit, true, 0, pick}, sink);
    }
  }

  struct EventSample {
    uint16_t event;
    Kind sample;
  };
  static constexpr std::array<EventSample, 9> kBeforeInstruction = {{
      {trace::Event::kPebs, Kind::kPebs},
      {trace::Event::kControlFlow, Kind::kControlFlow},
      {trace::Event::kInterruptFlag, Kind::kInterruptFlag},
      {trace::Event::kPsb, Kind::kPsb},
      {trace::Event::kRatio, Kind::kRatio},
      {trace::Event::kMwait, Kind::kMwait},
      {trace::Event::kPowerEntry, Kind::kPowerEntry},
      {trace::Event::kExecutionStop, Kind::kExecutionStop},
      {trace::Event::kPowerExit, Kind::kPowerExit},
  }};
  static constexpr std::array<EventSample, 2> kAfterInstruction = {{
      {trace::Event::kTransaction, Kind::kTransaction},
      {trace::Event::kPtwrite, Kind::kPtwrite},
  }};

  const trace::Trace& trace_;
  const Catalog& catalog_;
  machine::TscScale scale_;
  const code::Site* nowhere_;
  const Source* branches_;
  std::vector<const Source*> periodic_;  // for `i` and `y`
  code::Flags wanted_flags_;
  bool timed_;
  bool every_;
  bool wants_instructions_;
  bool detailed_;
  bool makes_samples_;
  bool may_skim_;
  bool has_conditionals_;
};

}  // namespace ptscript::samples
