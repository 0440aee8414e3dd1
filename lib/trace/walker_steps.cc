// Writes the steps that are more than a plain branch, and keeps their time and their thread.
#include "trace/walker.h"

namespace ptscript::trace {

namespace flag = code::flag;

// A step that is no branch: the walk stays where it is.
void Walker::report(Event event, Origin from, code::Flags flags, unsigned traits) {
  if (from.ip == 0) flags = flag::kBranch | flag::kTraceBegin;
  if (options_.stale_instructions) event.stale = s_.last_block;
  push(from, *block_, s_.ip, flags | (state_flags_ & flag::kInterruptsOff), traits);
  attach(std::move(event));
}

// A branch at which tracing, the privilege level or the mode may change. `to_ip` is 0 if it is unknown.
void Walker::transfer(Origin from, uint64_t to_ip, code::Flags flags, unsigned traits, Event event) {
  const uint64_t kernel = kernel_start_;
  // Time packets stop with the tracing, and may lag. perf guesses better where user code resumes, since
  // that is where the thread may be a new one.
  if ((from.ip == 0 || from.ip >= kernel) && to_ip != 0 && to_ip < kernel)
    estimate_time(s_.clock.now(), event);
  if (from.ip == 0 && options_.stale_instructions) event.stale = s_.last_block;
  if ((flags & flag::kTraceEnd) != 0) s_.tracing = false;

  flags |= state_flags_ & flag::kInterruptsOff;
  const bool was_guest = s_.mode.guest;
  const bool changes_world = was_guest != s_.next_mode.guest && from.ip != 0 && to_ip != 0;
  ExecutionMode mode = s_.next_mode;
  if ((flags & flag::kAsync) != 0 && (flags & (flag::kTraceBegin | flag::kTraceEnd)) != 0) {
    mode.interrupts_on = s_.mode.interrupts_on;
  }
  if (mode.interrupts_on != s_.mode.interrupts_on) {
    event.kinds |= Event::kInterruptFlag;
    if (config_.reports_iflag) flags |= flag::kInterruptsToggle;
  }
  event.interrupts_on = (event.kinds & Event::kInterruptFlag) != 0 && mode.interrupts_on;
  adopt_mode(mode);

  // A guest's branches are no samples: the recording does not say what its addresses mean.
  if (from.ip != 0 ? !was_guest : !mode.guest) traits |= Step::kBranch;
  if (to_ip != 0) move_to(to_ip);
  if (to_ip == 0 || changes_world) {
    push(from, trace_.nowhere(), 0, flags, traits);
    attach(std::move(event));
    // Host and guest have an address space each, so perf gives each end a sample of its own.
    if (changes_world || options_.shows_blocks())
      push(nowhere(), *block_, s_.ip, flags, changes_world && was_guest ? Step::kBranch : 0);
  } else {
    push(from, *block_, to_ip, flags, traits);
    attach(std::move(event));
  }
}

// Gives the last step its event, if there is anything to tell.
void Walker::attach(Event event) {
  if (event.error == ErrorCode::kNone && s_.reported_ratio != s_.clock.ratio() &&
      (event.kinds & (Event::kRestart | Event::kLoss)) == 0) {
    s_.reported_ratio = s_.clock.ratio();
    event.kinds |= Event::kRatio;
    event.ratio = s_.ratio;
  }
  if (event.kinds == 0 && event.error == ErrorCode::kNone && event.stale == nullptr &&
      event.missing == nullptr)
    return;
  event.step = step_index() - 1;
  if (event.error == ErrorCode::kNone && std::exchange(mark_is_open_, false)) marks_[-1].step = event.step;
  out_[-1].traits |= Step::kEvent;
  batch_->events.push_back(std::move(event));
}

void Walker::adopt_mode(const ExecutionMode& mode) {
  const bool other_code = mode.width != s_.mode.width || mode.guest != s_.mode.guest;
  s_.mode = mode;
  mode_pending_ = s_.mode != s_.next_mode;
  update_state_flags();
  if (!other_code) return;
  look_through(batch_->contexts.back().thread);
  move_to(s_.ip);
}

void Walker::look_through(const machine::ThreadView& thread) {
  if (!finder_.look_through(thread, s_.mode.width, s_.mode.guest)) return;
  trusts_links_ = false;
  returns_.forget_callers();
}

void Walker::update_state_flags() {
  state_flags_ = (s_.in_transaction ? flag::kInTx : 0) |
                 (config_.reports_iflag && !s_.mode.interrupts_on ? flag::kInterruptsOff : 0);
}

void Walker::estimate_time(uint64_t from, Event& event) {
  if (!trace_.timed()) return;
  const uint64_t before = std::max(s_.time, out_[-1].time);
  set_time(s_.clock.estimate(from, walked_ - walked_at_clock_, config_));
  if (s_.time < before) event.kinds |= Event::kTimeFalls;
  if (s_.time >= alarm_) on_alarm();
}

void Walker::read_cycles() {
  auto [cycles, exact] = s_.cycles.take();
  // Above a threshold, only a packet that has a CYC of its own has an exact count.
  if (config_.cyc_threshold && reader_.previous() != PacketKind::kCyc) exact = false;
  if (cycles != 0 || exact) batch_->readings.push_back({static_cast<uint32_t>(step_index()), exact, cycles});
}

// perf looks at the side band only when it has a sample, so while the walk passes branches that were not
// taken, the alarm must wait. Without links, every branch goes by way of link(), which rings it.
void Walker::defer_alarm() {
  alarm_deferred_ = s_.time_pending = true;
  trusts_links_ = false;
}

// The time has reached the next change in the side band, or the end of a window.
void Walker::on_alarm() {
  alarm_deferred_ = false;
  if (trace_.switch_ip() != 0) watch_scheduler();
  s_.tracker.advance(trace_, *stream_, s_.time);
  refresh_context(step_index());
  alarm_ = s_.tracker.valid_until();
  pass_windows();
}

void Walker::pass_windows() {
  const std::vector<Window>& windows = options_.windows;
  if (windows.empty() || s_.time == 0) {
    if (!windows.empty()) alarm_ = std::min<uint64_t>(alarm_, 1);
    return;
  }
  size_t window = s_.window.value_or(0);
  while (window < windows.size() && s_.time > windows[window].last) window++;
  must_seek_ |= std::exchange(s_.window, window) != window;
  if (window < windows.size() && windows[window].last < alarm_) alarm_ = windows[window].last + 1;
}

void Walker::refresh_context(size_t step) {
  std::vector<Context>& contexts = batch_->contexts;
  Context context = s_.tracker.context(trace_, *stream_, reader_.segment());
  context.step = step;
  while (contexts.size() > 1 && contexts.back().step >= step) contexts.pop_back();
  if (contexts.empty() || contexts.back().thread != context.thread || contexts.back().cpu != context.cpu) {
    contexts.push_back(context);
    if (step != 0) s_.home = kNoHome;
  }
  look_through(context.thread);
}

// perf names both ends of the step at which the thread changes by the new thread's mappings.
void Walker::rename_crossings() {
  for (const Context& context : batch_->contexts) {
    if (context.step >= step_index() || !steps_[context.step].is(Step::kClosing)) continue;
    Step& step = steps_[context.step];
    const machine::Region* region = context.thread.find(step.from_ip);
    const binary::Image* image = region != nullptr ? region->image : nullptr;
    const uint64_t offset = region != nullptr ? step.from_ip - region->bias : 0;
    if (image != step.from->image || offset != step.from->offset) {
      step.from = &trace_.graphs().misplaced(code::Block::ending_at(*step.from), image, offset).end();
    }
  }
}

// Makes the steps from `first` on no earlier than `time`. The grain must be one in which each branch has a
// step.
void Walker::postpone(size_t first, uint64_t time) {
  for (TimeMark* const marks = batch_->times.data(); marks_ != marks && marks_[-1].step >= first;) marks_--;
  const uint64_t latest = std::max(s_.time, time);
  mark_is_open_ = false;
  for (Step& step : std::span(steps_ + first, out_)) {
    set_time(step.time = std::max(step.time, time), &step);
    mark_is_open_ = !confirms_mark(step.traits);
  }
  set_time(latest);
}

// Looks over the steps of the last packet for the scheduler's landmarks. They are all in the kernel,
// whose code is the same for every thread, so they need only be noticed before the side band moves on.
void Walker::watch_scheduler() {
  constexpr code::Flags kNoPlainBranch =
      flag::kConditional | flag::kAsync | flag::kInterrupt | flag::kTxAbort;
  for (; watched_ < step_index(); watched_++) {
    const Step& step = steps_[watched_];
    if (step.is(Step::kError) && step.from_ip >= kernel_start_) {
      s_.tracker.stop_waiting();
      refresh_context(watched_ + 1);
    } else if (!step.is(Step::kBranch)) {
      continue;
    } else if (step.to_ip == trace_.switch_ip() && (step.flags & kNoPlainBranch) == 0) {
      const machine::Arrival* awaited = s_.tracker.on_switch(trace_, *stream_);
      if (awaited != nullptr) batch_->add_event_at(watched_, steps_[watched_]).awaited = awaited;
      postpone(watched_ + 1, awaited != nullptr ? trace_.tsc_of(awaited->time) : step.time);
      alarm_ = 0;
      pass_windows();  // the time may fall again before the alarm rings
      refresh_context(watched_ + 1);
    } else if (step.to_ip == 0) {
      s_.tracker.on_tracing_off();
    } else if (step.to_ip == trace_.switch_record_ip() && (step.flags & flag::kCall) != 0) {
      s_.tracker.on_switch_record_call();
    } else {
      s_.tracker.on_tracing_on();
    }
  }
}

}  // namespace ptscript::trace
