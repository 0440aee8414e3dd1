#include "samples/sequencer.h"

#include "base/error.h"

namespace ptscript::samples {
namespace {

namespace marker = recording::context;
using trace::Step;

constexpr auto ignore = [](const Step& /*step*/) {};

const Source* find_event(const Catalog& catalog, const std::string& name, std::string_view option) {
  if (name.empty()) return nullptr;
  const auto found = std::ranges::find(catalog.sources(), name, &Source::name);
  if (found == catalog.sources().end()) fail("there is no event '{}' for {}", name, option);
  return &*found;
}

bool samples_need_threads(const Itrace& itrace, const SequenceOptions& options) {
  return itrace.callchain || itrace.add_callchain || itrace.last_branches || itrace.add_last_branches ||
         options.source_code != nullptr || !options.graph_functions.empty();
}

}  // namespace

Sequencer::Sequencer(const trace::Trace* trace, const Synthesizer* synthesizer, const Catalog& catalog,
                     const Itrace& itrace, const Selection& selection, const TimeRanges& times,
                     const SequenceOptions& options, Output& output)
    : trace_(trace),
      synthesizer_(synthesizer),
      itrace_(itrace),
      selection_(selection),
      times_(times),
      options_(options),
      output_(output),
      keeps_threads_(options.call_indent || samples_need_threads(itrace, options)),
      needed_(samples_need_threads(itrace, options) || options.one_by_one || options.pebs != nullptr),
      unmerger_(trace != nullptr ? trace->streams().size() : 0),
      switch_on_(find_event(catalog, options.switch_on, "--switch-on")),
      switch_off_(find_event(catalog, options.switch_off, "--switch-off")),
      switched_off_(switch_on_ != nullptr) {
  if (trace == nullptr) return;
  counts_.resize(trace->streams().size());
  snapshots_.resize(trace->streams().size());
  has_snapshots_ = keeps_threads_ && (trace->config().snapshot || trace->config().in_samples ||
                                      trace->options().recovery == trace::Recovery::kPerf);
  kernel_start_ = trace->machine().kernel_start();
  if (itrace.last_branches || itrace.add_last_branches) ring_size_ = itrace.last_branch_count;
  // By the time of a recorded sample the trace has run on into its interrupt, which is not to be shown.
  if (itrace.add_last_branches) ring_size_ += trace->config().traces_kernel ? 1024 : 1;

  const bool periods_vary = Period::of(itrace, trace->config()).varies(trace->options());
  needed_ |= (options.periods && periods_vary) || trace->options().cycles || itrace.skip != 0 ||
             options.time != SequenceOptions::Time::kAbsolute || switch_on_ != nullptr ||
             switch_off_ != nullptr || options.gate != nullptr;
  only_indents_ = options.call_indent && !needed_;
  needed_ |= options.call_indent;
}

Sequencer::ThreadPast& Sequencer::past_of(const trace::Context& context) {
  const auto [past, is_new] = threads_.try_emplace(calls::owner_of(context));
  if (is_new && trace_ != nullptr) past->second.stack = calls::Stack(trace_->options().recovery);
  return past->second;
}

[[gnu::always_inline]] inline void Sequencer::enter(const Run& run) {
  flow_ = run.flow;
  std::tie(thread_, thread_allowed_) = owners_.of(run, [&] {
    return std::pair(keeps_threads_ ? &past_of(*run.context) : nullptr, selection_.allows(*run.context));
  });
  check_snapshot();
  followed_ = run.begin;
}

// Brings the thread's past up to the unit `end`, or to a step with one of the traits `stops`, and shows
// `visit` each step that it has taken.
template <class Visit>
[[gnu::always_inline]] inline void Sequencer::follow_to(uint32_t end, Visit visit, unsigned stops) {
  if (followed_ >= end) return;
  const std::span<const Step> steps = flow_->batch->steps;
  const auto plain_traits = [this] {
    return is_stale_ || ring_size_ != 0 ? ~0U : Step::kBranch | Step::kClosing;
  };
  unsigned plain = plain_traits();
  ThreadPast* const thread = thread_;
  const uint32_t begin = std::exchange(followed_, end);
  for (const Step& step : steps.subspan(begin, end - begin)) {
    trace::prefetch_after(step, steps.back());
    if (step.traits == plain) [[likely]] {
      thread->stack.follow(step);
    } else if (step.is(stops)) {
      followed_ = &step - steps.data();
      return;
    } else if (step.is(Step::kBranch | Step::kEvent)) {
      follow_any(&step - steps.data());
      plain = plain_traits();
    }
    visit(step);
  }
}

void Sequencer::add(Runs runs) {
  for (const Run& run : runs) {
    enter(run);
    synthesizer_->is_sparse() ? expand_sparsely(run) : expand(run);
  }
}

[[gnu::noinline]] void Sequencer::expand(const Run& run) {
  if (const std::vector<CycleCount>& cycles = flow_->cycles; !cycles.empty())
    reading_ = std::ranges::upper_bound(cycles, run.begin, {}, &CycleCount::step) - cycles.begin() - 1;
  synthesizer_->expand({&run, 1}, *this);
  if (keeps_threads_) follow_to(run.end, ignore);
  followed_ = run.end;
}

// Most steps need only be followed. Where there is one sample there may be many, so a few units go with it.
[[gnu::always_inline]] inline void Sequencer::expand_sparsely(const Run& run) {
  constexpr uint32_t kUnits = 64;
  for (;;) {
    if (keeps_threads_) {
      follow_to(run.end, ignore, Synthesizer::kRareTraits);
    } else {
      const std::span<const Step> rest = run.steps().subspan(followed_ - run.begin);
      followed_ +=
          std::ranges::find_if(rest, [](const Step& step) { return step.is(Synthesizer::kRareTraits); }) -
          rest.begin();
    }
    if (followed_ == run.end) return;
    expand({run.flow, run.context, followed_, std::min(followed_ + kUnits, run.end)});
  }
}

// A stack depends on its own thread alone. Only the width of the column needs the order of the lines.
Units Sequencer::indent(Runs runs) {
  const bool judges = selection_.judges_places();
  const Synthesizer& synthesizer = *synthesizer_;
  for (const Run& run : unmerger_.join(runs)) {
    enter(run);
    std::vector<Unit>& chosen = unmerger_.chosen_of(run);
    const calls::Stack& stack = thread_->stack;
    follow_to(run.end, [&, allowed = thread_allowed_](const Step& step) __attribute__((always_inline)) {
      if (!synthesizer.may_yield(step) || !allowed) return;
      const bool is_line =
          synthesizer.is_wanted_branch(step) && (!judges || selection_.allows(*step.from, step.from_ip));
      chosen.emplace_back(
          run.flow, run.context, &step,
          is_line ? Indenter::measure(synthesizer.branch_of(step), stack.frames().size()) : Indent{});
    });
  }
  const std::span<Unit> units = unmerger_.merge(runs);
  Indenter indenter = indenter_;  // in a register
  for (Unit& unit : units) unit.indent = indenter.pad(unit.indent);
  indenter_ = indenter;
  return units;
}

void Sequencer::follow_any(uint32_t unit) {
  const Step& step = flow_->batch->steps[unit];
  if (step.is(Step::kEvent)) {
    const trace::Event& event = flow_->batch->event_at(unit);
    if ((event.kinds & trace::Event::kRestart) != 0) {
      snapshots_[flow_->stream]++;
      check_snapshot();
    }
    thread_->stack.notice(step, event);
  }
  if (!step.is(Step::kBranch)) return;
  if (is_stale_) start_afresh();
  thread_->stack.follow(step);
  if (ring_size_ != 0) remember_branch(step);
}

// Snapshots have gaps between them, so a stack does not carry over from one to another. perf takes each
// CPU's trace for a snapshot of its own, and so forgets the stack of a thread that moves.
std::pair<size_t, uint64_t> Sequencer::snapshot() const { return {flow_->stream, snapshots_[flow_->stream]}; }

void Sequencer::start_afresh() {
  is_stale_ = false;
  thread_->snapshot = snapshot();
  thread_->stack.clear();
  thread_->branches.clear();
}

void Sequencer::remember_branch(const trace::Step& step) {
  std::vector<LastBranch>& branches = thread_->branches;
  if (branches.size() == 2 * ring_size_) branches.erase(branches.begin(), branches.begin() + ring_size_);
  branches.emplace_back(step.from_ip, step.to_ip, step.flags);
}

void Sequencer::on_sample(Sample& sample, const Position& position) {
  // A step's branch comes after its other samples, and before the next instructions.
  const bool is_past = !position.closing || sample.source->kind == Kind::kBranch;
  if (keeps_threads_) follow_to(position.unit + (is_past ? 1 : 0), ignore);
  if (sample.source->kind == Kind::kRecorded) [[unlikely]]
    return options_.pebs->expand(sample, [&](const Sample& one) { add_pebs(one); });
  sample.period = 1;
  Past past;
  const bool counts = sample.source->kind != Kind::kBranch || itrace_.skip != 0 || !flow_->cycles.empty();
  if (counts && !count(sample, position, past)) return;
  if (sample.source->has_callchain) add_callchain(sample, past);
  if (sample.source->attr.samples(recording::sample_type::kBranchStack)) add_last_branches(sample, past);
  select(sample, past, thread_allowed_);
}

// Its stacks are those of its place in the trace, with no interrupt to see past.
void Sequencer::add_pebs(const Sample& made) {
  if (skips()) return;
  Sample sample = made;
  Past past;
  sample.record = nullptr;
  const recording::Attr& attr = sample.source->attr;
  if (itrace_.callchain && attr.samples(recording::sample_type::kCallchain)) add_callchain(sample, past);
  if (itrace_.last_branches &&
      (itrace_.add_last_branches || attr.samples(recording::sample_type::kBranchStack)) &&
      made.record->as<recording::Sample>()->branch_stack.size() == 0) {
    add_last_branches(sample, past);
  }
  sample.record = made.record;
  select(sample, past, thread_allowed_);
}

bool Sequencer::looks_back() const {
  return keeps_threads_ || options_.gate != nullptr || options_.time != SequenceOptions::Time::kAbsolute ||
         switch_on_ != nullptr || switch_off_ != nullptr;
}

void Sequencer::add_recorded(Sample& sample, Past& past) {
  if (keeps_threads_) thread_ = &past_of(*sample.context);
  const recording::Attr& attr = sample.source->attr;
  if (trace_ != nullptr && itrace_.add_callchain && !attr.samples(recording::sample_type::kCallchain)) {
    add_callchain(sample, past);
  }
  if (trace_ != nullptr && itrace_.add_last_branches && !attr.samples(recording::sample_type::kBranchStack)) {
    add_last_branches(sample, past);
  }
  select(sample, past, selection_.allows(*sample.context));
}

// Fills in the period and the IPC. Returns false if there is no sample after all.
bool Sequencer::count(Sample& sample, const Position& position, Past& past) {
  const Kind kind = sample.source->kind;
  // perf lets a change of frequency through a little early, and does not count it.
  if (kind == Kind::kRatio) return skipped_ + 4 >= itrace_.skip;
  if (kind > Kind::kCycles) return !skips();

  Counts& last = counts_[flow_->stream][static_cast<size_t>(kind)];
  uint64_t instructions = 0;
  uint64_t cycles = last.cycles;
  if (!flow_->totals.empty())
    instructions = flow_->totals[position.unit] + (position.closing ? 0 : position.index + 1);
  if (position.pick != nullptr) instructions = position.pick->total;
  if (!flow_->cycles.empty()) {
    while (reading_ + 1 != flow_->cycles.size() && flow_->cycles[reading_ + 1].step <= position.unit)
      reading_++;
    const CycleCount& now = flow_->cycles[reading_];
    if (itrace_.approximate_ipc) {
      cycles = now.latest;
    } else if (!flow_->batch->has_cyc || (now.exact_here && now.step == position.unit && position.closing)) {
      cycles = now.last_exact;
    }
  }
  if ((kind == Kind::kCycles && cycles == last.cycles) || skips()) return false;

  if (kind == Kind::kCycles) sample.period = cycles - last.cycles;
  if (kind == Kind::kInstruction && instructions != 0 && trace_->options().quick == 0) {
    sample.period = instructions - std::exchange(last.period_start, instructions);
  }
  if (cycles != last.cycles) {
    past.cycles = cycles - std::exchange(last.cycles, cycles);
    past.instructions = instructions - std::exchange(last.instructions, instructions);
  }
  return true;
}

void Sequencer::add_callchain(const Sample& sample, Past& past) {
  const auto marker_of = [&](uint64_t ip) { return ip < kernel_start_ ? marker::kUser : marker::kKernel; };
  callchain_.clear();
  uint64_t current = 0;
  const auto append = [&](uint64_t ip) {
    const bool marked = std::exchange(current, marker_of(ip)) != marker_of(ip);
    if (callchain_.size() + (marked ? 1 : 0) > itrace_.callchain_size) return false;
    if (marked) callchain_.push_back(current);
    callchain_.push_back(ip);
    return true;
  };
  const std::span<const calls::Frame> frames = thread_->stack.frames();
  auto frame = frames.rbegin();
  if (sample.record == nullptr) {
    append(sample.ip);
  } else {
    // The frames of the interrupt that took the sample come first.
    while (frame != frames.rend() && frame->return_address >= kernel_start_ &&
           frame->return_address != sample.ip)
      ++frame;
  }
  while (frame != frames.rend() && append(frame->return_address)) ++frame;
  if (callchain_.empty()) append(sample.ip);
  past.callchain = callchain_;
}

void Sequencer::add_last_branches(const Sample& sample, Past& past) {
  auto first = thread_->branches.rbegin();
  const auto end = first + std::min(thread_->branches.size(), ring_size_);
  for (uint64_t newer_source = 0; sample.record != nullptr && first != end; newer_source = first++->from) {
    const bool to_user = first->to != 0 && first->to < kernel_start_;
    const bool leads_to_sample = sample.ip >= first->to && sample.ip <= newer_source;
    if (to_user || (sample.ip >= kernel_start_ && (leads_to_sample || first->from < kernel_start_))) break;
  }
  last_branches_.assign(first, first + std::min<ptrdiff_t>(end - first, itrace_.last_branch_count));
  past.last_branches = last_branches_;
}

void Sequencer::select(Sample& sample, Past& past, bool thread_allowed) {
  sample.past = &past;
  if (options_.gate != nullptr && !options_.gate->admits_early(sample)) return;
  if (!thread_allowed || (sample.record != nullptr && !times_.contains(sample.time))) return;
  if (selection_.judges_places() && !selection_.allows(*sample.site, sample.ip)) return;
  if ((!options_.graph_functions.empty() && !within_graph(sample)) || !switched_on(*sample.source)) return;
  if (options_.gate != nullptr && !options_.gate->admits(sample)) return;

  past.shown_time = show_time(sample.time);
  if (options_.call_indent && sample.source->is_branches())
    sample.indent = indenter_.pad(Indenter::measure(sample, thread_->stack.frames().size()));
  if (options_.source_code != nullptr) {
    past.source = options_.source_code(*sample.site);
    past.earlier_source = thread_->source;
    if (past.source != nullptr) thread_->source = past.source;
  }
  output_.on_sample(sample);
}

bool Sequencer::within_graph(const Sample& sample) {
  const size_t depth = thread_->stack.frames().size();
  if (thread_->graph_depth) {
    if (depth <= *thread_->graph_depth) thread_->graph_depth.reset();
  } else if (const code::Site* site = function_of(sample).first;
             site != nullptr && site->symbol() != nullptr) {
    if (options_.graph_functions.contains(site->symbol()->name())) thread_->graph_depth = depth;
  }
  return thread_->graph_depth.has_value();
}

bool Sequencer::switched_on(const Source& source) {
  if (&source != (switched_off_ ? switch_on_ : switch_off_)) return !switched_off_ || switch_on_ == nullptr;
  switched_off_ = !switched_off_;
  return options_.show_switch_samples;
}

uint64_t Sequencer::show_time(uint64_t time) {
  if (options_.time == SequenceOptions::Time::kAbsolute) return time;
  if (time_origin_ == 0) time_origin_ = time;
  return time -
         (options_.time == SequenceOptions::Time::kDelta ? std::exchange(time_origin_, time) : time_origin_);
}

}  // namespace ptscript::samples
