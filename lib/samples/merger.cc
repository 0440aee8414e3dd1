#include "samples/merger.h"

#include <algorithm>
#include <ranges>

#include "base/messages.h"

namespace ptscript::samples {
namespace {

using trace::ErrorCode;
using trace::Step;
using trace::TimeMark;

constexpr size_t kMarksAtOnce = 3;
constexpr ptrdiff_t kMarksAhead = 32;  // they may be in a far core's cache
const TimeMark kPastAll(~uint32_t{0}, ~uint64_t{0});

// The first step of a run, from `begin` on, whose time is at least `time`. Their times do not fall.
uint32_t first_at(const Run& run, uint32_t begin, uint64_t time) {
  const std::span<const Step> rest = run.steps().subspan(begin - run.begin);
  return begin + (std::ranges::lower_bound(rest, time, {}, &Step::time) - rest.begin());
}

recording::AuxtraceError error_of(ErrorCode code, int32_t cpu, int32_t pid, int32_t tid, uint64_t ip,
                                  uint64_t time) {
  return {.type = 1,
          .code = static_cast<uint32_t>(code),
          .cpu = cpu,
          .pid = pid,
          .tid = tid,
          .ip = ip,
          .time = time,
          .message = message_of(code)};
}

}  // namespace

std::string_view message_of(ErrorCode error) {
  switch (error) {
    case ErrorCode::kBadPacket:
      return "Bad packet";
    case ErrorCode::kNoInstruction:
      return "Failed to get instruction";
    case ErrorCode::kMismatch:
      return "Trace doesn't match instruction";
    case ErrorCode::kOverflow:
      return "Overflow packet";
    case ErrorCode::kLostData:
      return "Lost trace data";
    case ErrorCode::kEndlessLoop:
      return "Never-ending loop (refer perf config intel-pt.max-loops)";
    case ErrorCode::kBrokenPtwrite:
      return "Broken emulated ptwrite";
    case ErrorCode::kNone:
      break;
  }
  return {};
}

Merger::Merger(const trace::Trace* trace, Period period, Workers& workers, Listener& listener)
    : trace_(trace),
      period_(period),
      listener_(listener),
      heap_(trace != nullptr ? trace->streams().size() : 0) {
  if (trace != nullptr) decoder_.emplace(*trace, workers);
}

void Merger::run(const recording::Recording& recording, recording::Order order) {
  recording::Cursor cursor = recording.records({.order = order});
  while (const recording::Record* record = cursor.next()) add(*record);
  finish();
}

void Merger::add(const recording::Record& record) {
  if (trace_ != nullptr) {
    if (const uint64_t time = trace_->time_of(record); time != 0) run_until(time);
    wake_to(machine::moment_after(record.ordinal));
    missing_.on_record(record, trace_->machine());
    if (const auto* aux = record.as<recording::Aux>(); aux != nullptr && aux->truncated()) {
      listener_.on_error(
          error_of(ErrorCode::kLostData, record.id.cpu, record.id.pid, record.id.tid, 0, record.id.time));
    }
  }
  listener_.on_record(record);
}

void Merger::finish() {
  if (trace_ == nullptr) return;
  wake_to(~machine::Moment{0});
  run_until(~uint64_t{0});
}

void Merger::wake_to(machine::Moment moment) {
  moment_ = moment;
  for (auto one = asleep_.begin(); one != asleep_.end() && one->first <= moment; one = asleep_.erase(one))
    heap_.push(one->second.first, one->second.second);
}

void Merger::start() {
  started_ = true;
  alarms_ = listener_.alarms();
  if (!trace_->options().windows.empty()) horizon_ = trace_->options().windows.back().last;
  lanes_.reserve(trace_->streams().size());
  for (const trace::Stream& stream : trace_->streams()) {
    Lane& lane = lanes_.emplace_back(Lane{.sampler = Sampler(*trace_, period_)});
    uint64_t time = trace_->timed() ? 0 : trace_->turn_of(stream, stream.segments().front());
    // What comes before a stream's first timestamp has no place in the order, and perf drops it.
    while (time == 0 && load(lane)) {
      while (lane.mark->tsc == 0) lane.mark++;
      if (lane.mark->step == kPastAll.step) continue;
      time = lane.mark->tsc;
      end_stretch_at(lane, lane.rest.begin = lane.mark->step);
    }
    if (time != 0) heap_.push(time, stream.index());
  }
}

bool Merger::load(Lane& lane) {
  deliver();
  lane.flow.reset();
  const auto flow = std::make_shared<Flow>();
  flow->stream = &lane - lanes_.data();
  flow->number = ++flow_count_;
  flow->batch = decoder_->next(flow->stream);
  listener_.on_progress(decoder_->progress(), decoder_->total());
  if (!flow->batch) return false;
  // A loop over steps asks for those ahead of it, which leaves out the first.
  for (const Step& step : flow->batch->steps | std::views::take(trace::kStepsAhead))
    __builtin_prefetch(&step);
  lane.sampler.prepare(*flow);
  flow->batch->times.insert(flow->batch->times.end(), kMarksAtOnce, kPastAll);
  lane.flow = flow;
  lane.rest = {flow.get(), flow->batch->contexts.data(), 0, 0};
  lane.mark = flow->batch->times.data();
  lane.event = 0;
  end_stretch_at(lane, 0);
  return true;
}

// As advance, if `limit` is at most `lane.latest`. A turn is mostly short, and of a length that no processor
// could predict.
[[gnu::always_inline]] inline uint64_t Merger::advance_in_stretch(Lane& lane, uint64_t limit, Run*& out) {
  const TimeMark* mark = lane.mark;
  size_t passed = 0;
  for (size_t i = 0, passes = 1; i < kMarksAtOnce; i++) passed += passes &= mark[i].tsc < limit ? 1 : 0;
  for (mark += passed; mark->tsc < limit;) mark++;
  __builtin_prefetch(mark + kMarksAhead);
  lane.mark = mark;
  const uint32_t begin = std::exchange(lane.rest.begin, mark->step);
  *out = {lane.rest.flow, lane.rest.context, begin, mark->step};
  out += begin != mark->step ? 1 : 0;
  return mark->tsc;
}

void Merger::run_until(uint64_t limit) {
  if (!started_) start();
  Run* out = runs_end_;
  while (heap_.first_time() < limit) {
    const uint64_t time = heap_.first_time();
    const size_t stream = heap_.first_stream();
    const uint64_t stop = std::min(heap_.second_time(), limit - 1) + 1;
    heap_.pop();
    Lane& lane = lanes_[stream];
    if (stop <= lane.latest && lane.latest <= horizon_ && stop <= std::min(alarms_.time, alarms_.tie) &&
        out < &runs_.back()) [[likely]] {
      heap_.push(advance_in_stretch(lane, stop, out), stream);
      continue;
    }
    runs_end_ = out;
    std::optional<uint64_t> next = time;
    // A tie may also be met on the way: the stream that runs wins it, and which one runs depends on the past.
    if (const uint64_t rival = heap_.first_time(); rival >= alarms_.tie && rival < limit) {
      if (time != rival) next = take_turn(lane, rival);
      if (next == rival) {
        deliver();
        listener_.on_doubt(rival);
        alarms_ = listener_.alarms();
      }
    }
    if (next && *next < stop) next = take_turn(lane, stop);
    // Past the last window a stream leaves the heap at once, which bears on the order of the others.
    if (next > horizon_) next = advance(lane, StreamHeap::kNever);
    if (next) heap_.push(*next, stream);
    out = runs_end_;
  }
  runs_end_ = out;
  deliver();
}

// As advance, with a pause for the listener's alarm.
std::optional<uint64_t> Merger::take_turn(Lane& lane, uint64_t limit) {
  for (;;) {
    const std::optional<uint64_t> next = advance(lane, std::min(limit, alarms_.time));
    if (!next || *next >= limit) return next;
    deliver();
    listener_.on_time(*next);
    alarms_ = listener_.alarms();
  }
}

// Takes a stream up to its first mark at or after `limit`, and returns the time of that, unless it ends
// first.
std::optional<uint64_t> Merger::advance(Lane& lane, uint64_t limit) {
  for (;;) {
    if (runs_end_ >= &runs_.back()) deliver();
    if (limit <= lane.latest) return advance_in_stretch(lane, limit, runs_end_);
    if (lane.rest.begin != lane.rest.end) *runs_end_++ = lane.rest;
    lane.rest.begin = lane.rest.end;
    lane.mark = lane.marks_end;
    if (lane.flow && lane.rest.end != lane.flow->batch->steps.size()) {
      if (!begin_stretch(lane)) return std::nullopt;
    } else if (!load(lane)) {
      return std::nullopt;
    }
  }
}

// Returns false if the stream falls asleep instead.
bool Merger::begin_stretch(Lane& lane) {
  const trace::Batch& batch = *lane.flow->batch;
  const uint32_t unit = lane.rest.begin;
  const trace::Context*& context = lane.rest.context;
  while (context != &batch.contexts.back() && context[1].step <= unit) context++;
  const machine::Arrival* awaited = nullptr;
  for (; lane.event < batch.events.size() && batch.events[lane.event].step <= unit; lane.event++) {
    if (batch.events[lane.event].step != unit) continue;
    report(lane, batch.events[lane.event]);
    awaited = batch.events[lane.event].awaited;
  }
  if (awaited != nullptr && awaited->moment > moment_) {
    asleep_.emplace(awaited->moment, std::pair(trace_->tsc_of(awaited->time), lane.flow->stream));
    end_stretch_at(lane, unit + 1);
    *runs_end_++ = lane.rest;
    lane.rest.begin = lane.rest.end;
    return false;
  }
  uint32_t end = lane.event < batch.events.size() ? batch.events[lane.event].step : batch.steps.size();
  if (context != &batch.contexts.back()) end = std::min(end, context[1].step);
  end_stretch_at(lane, end);
  return true;
}

// The mark of the step at `end` still belongs to the stretch. Its time is the only one that may fall.
void Merger::end_stretch_at(Lane& lane, uint32_t end) {
  lane.rest.end = end;
  lane.marks_end =
      std::ranges::upper_bound(lane.mark, &lane.flow->batch->times.back(), end, {}, &TimeMark::step);
  lane.latest = 0;
  for (const TimeMark* mark = lane.marks_end - std::min<ptrdiff_t>(lane.marks_end - lane.mark, 2);
       mark != lane.marks_end; mark++) {
    lane.latest = std::max(lane.latest, mark->tsc);
  }
}

void Merger::deliver() {
  Runs runs(runs_.data(), std::exchange(runs_end_, runs_.data()));
  if (const std::vector<trace::Window>& windows = trace_->options().windows; !windows.empty()) {
    in_windows_.clear();
    for (const Run& run : runs) {
      for (const trace::Window& window : windows) {
        const uint32_t first = first_at(run, run.begin, window.first);
        const uint32_t last = window.last == ~uint64_t{0} ? run.end : first_at(run, first, window.last + 1);
        if (first < last) in_windows_.push_back({run.flow, run.context, first, last});
      }
    }
    runs = in_windows_;
  }
  if (!runs.empty()) listener_.on_runs(runs);
}

void Merger::report(const Lane& lane, const trace::Event& event) {
  if (event.error == ErrorCode::kNone) {
    if (event.missing != nullptr && listener_.prints(event)) missing_.on_sample_in(*event.missing);
    return;
  }
  deliver();
  if (event.error == ErrorCode::kNoInstruction && event.missing == nullptr)
    note("the trace leads to addresses that hold no known code; --itrace=e lists them");
  if (event.missing != nullptr) listener_.on_doubt(std::nullopt);
  if (event.missing != nullptr && !missing_.on_error_in(*event.missing)) return;
  const trace::Batch& batch = *lane.flow->batch;
  const trace::Context& context = *lane.rest.context;
  listener_.on_error(error_of(event.error, context.cpu, context.thread.pid, context.thread.tid,
                              batch.steps[event.step].from_ip,
                              trace_->timed() ? trace_->config().scale.to_time(event.error_time) : 0));
}

}  // namespace ptscript::samples
