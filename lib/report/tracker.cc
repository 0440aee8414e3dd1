#include "report/tracker.h"

#include <algorithm>

#include "base/error.h"
#include "samples/merger.h"

namespace ptscript::report {
namespace {

namespace flag = code::flag;
using calls::Move;
using trace::Event;
using trace::Step;

// The trace's clock is partly a guess, so a thread's last steps may come a little after its exit.
constexpr uint64_t kAfterlife = 10'000'000;  // nanoseconds

bool names_probe(const binary::Probe& probe, std::string_view wanted) {
  return wanted == probe.name || (wanted.starts_with(probe.provider) && wanted.ends_with(probe.name) &&
                                  wanted.substr(probe.provider.size(), wanted.size() - probe.provider.size() -
                                                                           probe.name.size()) == ":");
}

}  // namespace

struct Tracker::Track {
  calls::Stack stack;
  Activations thread;
  uint64_t owner;
  size_t stream = 0;
  std::pair<size_t, uint64_t> snapshot;
  bool paused = true;  // since `thread.now.time`, it has not been traced
  bool lost = true;    // it is not known what function it is in
};

Tracker::Tracker(const trace::Trace& trace, const Scope& scope, Functions& functions, Observer& observer)
    : trace_(trace),
      stage_{scope, functions, observer},
      detailed_(needs_blocks(scope, observer)),
      skims_(detailed_ && !observer.wants_blocks()),
      lanes_(trace.streams().size()) {}

Tracker::~Tracker() = default;

bool Tracker::needs_blocks(const Scope& scope, const Observer& observer) {
  return observer.wants_blocks() || observer.wants_probes() ||
         (scope.under && scope.under->kind == Subject::Kind::kProbes);
}

[[gnu::always_inline]] inline void Tracker::read_clock(const Step& step, Track& track) {
  Cost& now = track.thread.now;
  const uint64_t time = std::max(now.time, step.time);
  if (track.paused) now.untraced += time - now.time;
  now.time = time;
  if (cycles_ == nullptr) return;
  const uint64_t before = cycles_->latest;
  while (cycles_ + 1 != cycles_end_ && cycles_[1].step <= unit_) cycles_++;
  now.cycles += cycles_->latest - before;
}

// For a branch.
[[gnu::always_inline]] inline void Tracker::take(const Step& step, Track& track, bool is_plain) {
  Activations& thread = track.thread;
  const Move move = track.stack.follow(step);
  if (move == Move::kJump && (step.flags & (flag::kTraceBegin | flag::kTraceEnd)) == 0 &&
      stage_.functions.of(*step.to) == thread.current()) {
    return;
  }
  if (move == Move::kAstray) [[unlikely]] {
    thread.lose_track();
    if (thread.is_open()) stage_.observer.on_gap(thread, "Tracing resumed elsewhere");
  }
  read_clock(step, track);
  thread.follow(step, move, track.stack.frames().size());
  if (is_plain) return;
  track.paused = (step.flags & flag::kTraceEnd) != 0;
  track.lost = thread.current() == 0;
}

void Tracker::add(const samples::Run& run) {
  unit_ = run.begin;
  Lane& lane = lanes_[run.flow->stream];
  // With CYC packets, most runs are a few steps that go on where the stream's last one ended.
  const bool goes_on = lane.flow == run.flow->number && lane.context == run.context &&
                       lane.track != nullptr && lane.track->stream == run.flow->stream &&
                       !run.steps().front().is(Step::kEvent);
  Track& track = goes_on ? *lane.track : arrive(run);
  const std::vector<samples::CycleCount>& cycles = run.flow->cycles;
  cycles_ = cycles_end_ = nullptr;
  if (!cycles.empty()) {
    const uint32_t before = std::max(run.begin, 1U) - 1;
    cycles_ = &std::ranges::upper_bound(cycles, before, {}, &samples::CycleCount::step)[-1];
    cycles_end_ = std::to_address(cycles.end());
  }
  skims_ ? walk<true>(run, track) : walk<false>(run, track);
  // The last branch tells how long the thread has run, should it be switched out now.
  unit_ = run.end - 1;
  const std::span<const Step> steps = run.steps();
  const auto branch =
      std::find_if(steps.rbegin(), steps.rend(), [](const Step& step) { return step.is(Step::kClosing); });
  if (!track.paused && branch != steps.rend()) read_clock(*branch, track);
  if (run.end == run.flow->batch->steps.size() && unit_ != 0 && trace_.options().windows.empty())
    lane.last = steps.back();
}

Tracker::Track& Tracker::arrive(const samples::Run& run) {
  const size_t stream = run.flow->stream;
  Lane& lane = lanes_[stream];
  const uint64_t owner = calls::owner_of(*run.context);
  if (lane.track == nullptr || lane.track->owner != owner || lane.track->stream != stream) {
    if (lane.track != nullptr && lane.track->stream == stream) lane.track->paused = true;
    std::unique_ptr<Track>& track = tracks_[owner];
    if (!track)
      track = std::make_unique<Track>(
          Track{calls::Stack(trace_.options().recovery), {stage_, thread_count_++}, owner});
    track->paused = true;
    track->stream = stream;
    lane.track = track.get();
  }
  lane.flow = trace_.options().windows.empty() ? run.flow->number : 0;
  lane.context = run.context;
  Track& track = *lane.track;
  track.thread.view = run.context->thread;
  track.thread.allow(stage_.scope.selection.allows(*run.context));

  // A stack does not carry over from one snapshot to another, nor from one range of --time.
  const Step& first = run.steps().front();
  if (first.is(Step::kEvent) && (run.flow->batch->event_at(run.begin).kinds & Event::kRestart) != 0)
    lane.restarts++;
  std::pair<size_t, uint64_t> snapshot(
      0, std::ranges::lower_bound(trace_.options().windows, first.time, {}, &trace::Window::last) -
             trace_.options().windows.begin());
  if (trace_.config().snapshot || trace_.config().in_samples)
    snapshot = {stream, snapshot.second + lane.restarts};
  if (std::exchange(track.snapshot, snapshot) != snapshot) {
    track.stack.clear();
    track.thread.cut_all();
    track.paused = track.lost = true;
  }
  return track;
}

template <bool kSkims>
void Tracker::walk(const samples::Run& run, Track& track) {
  const std::span<const Step> steps = run.flow->batch->steps;
  Activations& thread = track.thread;
  // The traits of a branch that is no more than that, while there is nothing else to see to.
  const auto plain_traits = [&] {
    return (detailed_ && !kSkims) || track.paused || track.lost ? ~0U : Step::kBranch | Step::kClosing;
  };
  unsigned plain = plain_traits();
  const Step& last = steps.back();
  for (uint32_t unit = std::max(run.begin, 1U), end = run.end; unit < end; unit++) {
    const Step& step = steps[unit];
    trace::prefetch_after(step, last);
    unit_ = unit;
    const bool is_plain =
        kSkims ? (step.traits | Step::kBranch) == plain && !may_have_probes(*steps[unit - 1].to)
               : step.traits == plain;
    if (is_plain && (step.flags & flag::kTraceEnd) == 0 && step.to_ip != 0) [[likely]] {
      thread.now.instructions += thread.counts() ? step.instructions : 0;
      if (!kSkims || step.is(Step::kBranch)) take(step, track, true);
    } else {
      take_any(*run.flow, track);
      plain = plain_traits();
    }
  }
}

[[gnu::noinline]] void Tracker::take_any(const samples::Flow& flow, Track& track) {
  const trace::Batch& batch = *flow.batch;
  const Step& before = batch.steps[unit_ - 1];
  const Step& step = batch.steps[unit_];
  Activations& thread = track.thread;
  if ((track.paused || track.lost) && step.instructions != 0) {
    // Tracing went on with no branch to say so. Step 0 is wherever the batch happens to begin.
    const std::optional<Step>& earlier = lanes_[flow.stream].last;
    const Step& since = unit_ == 1 && earlier ? *earlier : before;
    read_clock(since, track);
    track.paused = false;
    if (std::exchange(track.lost, false)) thread.find(*since.to, track.stack.frames().size());
  }
  if (!detailed_) {
    thread.now.instructions += thread.counts() ? step.instructions : 0;
  } else if (step.instructions != 0) {
    take_block(before, step, track);
  }
  if (step.is(Step::kEvent)) take_event(step, batch.event_at(unit_), track);
  if (step.is(Step::kBranch)) take(step, track, false);
}

void Tracker::take_event(const Step& step, const Event& event, Track& track) {
  Activations& thread = track.thread;
  if (track.stack.notice(step, event)) {
    if (step.instructions != 0) read_clock(step, track);
    thread.lose_track();
    track.paused = track.lost = true;
    const trace::ErrorCode error = step.is(Step::kError) ? event.error : trace::ErrorCode::kLostData;
    if (thread.is_open()) stage_.observer.on_gap(thread, samples::message_of(error));
  }
  if ((event.kinds & Event::kPtwrite) == 0) return;
  read_clock(step, track);
  const std::optional<Subject>& subject = stage_.scope.under;
  if (subject && subject->kind == Subject::Kind::kPtwrites)
    take_mark(event.ptwrite == subject->values[0], event.ptwrite == subject->values[1], track);
  if (thread.is_open()) stage_.observer.on_ptwrite(thread, event.ptwrite);
}

void Tracker::take_block(const Step& before, const Step& step, Track& track) {
  Activations& thread = track.thread;
  const code::Block& block = code::Block::starting_at(*before.to);
  uint32_t done = 0;
  const auto count_to = [&](uint32_t end) {
    thread.now.instructions += thread.counts() ? end - done : 0;
    done = end;
  };
  if (thread.counts()) stage_.observer.on_block(thread, block, step);
  if (may_have_probes(block.start())) {
    const std::span<const binary::Probe> probes = block.start().image->probes();
    const std::optional<Subject>& subject = stage_.scope.under;
    for (auto probe = std::ranges::lower_bound(probes, block.start().offset, {}, &binary::Probe::offset);
         probe != probes.end() && probe->offset <= block.end().offset; ++probe) {
      const auto listing = block.instructions();
      const size_t index =
          std::ranges::find(listing, probe->offset, [](const auto& one) { return one.site.offset; }) -
          listing.begin();
      if (index >= std::min<size_t>(listing.size(), step.instructions)) continue;
      count_to(index);
      read_clock(before, track);
      if (subject && subject->kind == Subject::Kind::kProbes)
        take_mark(names_probe(*probe, subject->probes[0]), names_probe(*probe, subject->probes[1]), track);
      if (thread.is_open()) stage_.observer.on_probe(thread, *probe);
    }
  }
  count_to(step.instructions);
}

// One mark may both end a region and begin the next.
void Tracker::take_mark(bool begins, bool ends, Track& track) {
  if (ends) track.thread.end_region(false);
  if (begins) track.thread.begin_region();
}

void Tracker::add(const recording::Record& record) {
  for (; !exits_.empty() && exits_.front().first + kAfterlife < record.id.time; exits_.pop_front())
    retire(exits_.front().second);
  if (record.type != recording::RecordType::kExit) return;
  const trace::Context context{
      .thread = trace_.machine().view(record.id.pid, record.id.tid, machine::moment_before(record.ordinal))};
  exits_.emplace_back(record.id.time, calls::owner_of(context));
}

void Tracker::retire(uint64_t owner) {
  const auto found = tracks_.find(owner);
  if (found == tracks_.end()) return;
  found->second->thread.cut_all();
  stage_.observer.on_end(found->second->thread);
  for (Lane& lane : lanes_) {
    if (lane.track == found->second.get()) lane.track = nullptr;
  }
  tracks_.erase(found);
}

void Tracker::finish() {
  std::vector<std::pair<uint32_t, uint64_t>> rest;
  for (const auto& [owner, track] : tracks_) rest.emplace_back(track->thread.index, owner);
  std::ranges::sort(rest);
  for (const auto& [index, owner] : rest) retire(owner);
  stage_.observer.on_finish();

  const Scope& scope = stage_.scope;
  if (scope.under && stage_.ordinals == 0) {
    if (scope.under->kind != Subject::Kind::kFunction)
      fail("the trace never passes the start of {}", scope.under->text);
    fail("the trace has no call of '{}', which may have been inlined{}", scope.under->text,
         stage_.functions.suggest(scope.under->text));
  }
  if (scope.only_call > stage_.ordinals)
    fail("there is no call {} of '{}': the trace has {}", *scope.only_call, scope.under->text,
         stage_.ordinals);
}

}  // namespace ptscript::report
