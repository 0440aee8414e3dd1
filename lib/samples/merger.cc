#include "samples/merger.h"

#include <algorithm>
#include "base/messages.h"

namespace ptscript::samples {
namespace {

using trace::ErrorCode;
using trace::Step;

// The first of `steps[begin, end)` whose time is at least `time`. Their times do not fall.
uint32_t first_at(std::span<const Step> steps, uint32_t begin, uint32_t end, uint64_t time) {
  const auto rest = steps.subspan(begin, end - begin);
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
    : trace_(trace), period_(period), listener_(listener) {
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
    missing_.on_record(record, trace_->machine());
    if (const auto* aux = record.as<recording::Aux>(); aux != nullptr && aux->truncated()) {
      listener_.on_error(
          error_of(ErrorCode::kLostData, record.id.cpu, record.id.pid, record.id.tid, 0, record.id.time));
    }
  }
  listener_.on_record(record);
}

void Merger::finish() {
  if (trace_ != nullptr) run_until(~uint64_t{0});
}

void Merger::start() {
  started_ = true;
  lanes_.reserve(trace_->streams().size());
  for (const trace::Stream& stream : trace_->streams()) {
    Lane& lane = lanes_.emplace_back(Lane{Sampler(*trace_, period_)});
    uint64_t time = trace_->timed() ? 0 : trace_->turn_of(stream, stream.segments().front());
    // What comes before a stream's first timestamp has no place in the order, and perf drops it.
    while (time == 0 && load(stream.index())) {
      const std::span<const Step> steps = lane.flow->batch->steps;
      const auto first = std::find_if(steps.begin() + 1, steps.end(), [](const Step& step) {
        return step.time != 0 && !step.is(Step::kError);
      });
      lane.unit = first - steps.begin();
      if (first != steps.end()) time = first->time;
    }
    if (time != 0) push({time, stream.index()});
  }
}

bool Merger::load(uint32_t stream) {
  Lane& lane = lanes_[stream];
  lane.flow.reset();
  auto flow = std::make_shared<Flow>(Flow{.stream = stream, .batch = decoder_->next(stream)});
  listener_.on_progress(decoder_->progress(), decoder_->total());
  if (!flow->batch) return false;
  lane.sampler.prepare(*flow);
  lane.flow = std::move(flow);
  lane.unit = lane.event = lane.context = lane.time = 0;
  return true;
}

void Merger::run_until(uint64_t limit) {
  if (!started_) start();
  while (!heap_.empty() && heap_.front().time < limit) {
    const auto [time, stream] = pop();
    if (!heap_.empty() && heap_.front().time == time) listener_.on_doubt(time);
    if (!advance(stream, heap_.empty() || heap_.front().time >= limit ? limit : heap_.front().time + 1))
      continue;
    const Lane& lane = lanes_[stream];
    push({lane.flow->batch->steps[lane.unit].time, stream});
  }
}

// Delivers a stream up to its first unit at or after `limit`. Returns false if it ends first.
bool Merger::advance(uint32_t stream, uint64_t limit) {
  Lane& lane = lanes_[stream];
  for (;;) {
    if ((!lane.flow || lane.unit == lane.flow->batch->steps.size()) && !load(stream)) return false;
    const trace::Batch& batch = *lane.flow->batch;
    const Step& step = batch.steps[lane.unit];
    if (step.time >= limit && lane.flow->waits_at(lane.unit)) return true;

    // Times fall only at an event, and a run is of one thread.
    while (lane.context + 1 < batch.contexts.size() && batch.contexts[lane.context + 1].step <= lane.unit)
      lane.context++;
    for (; lane.event < batch.events.size() && batch.events[lane.event].step <= lane.unit; lane.event++) {
      if (batch.events[lane.event].step == lane.unit) report(lane, batch.events[lane.event]);
    }
    uint32_t end = batch.steps.size();
    if (lane.event < batch.events.size()) end = batch.events[lane.event].step;
    if (lane.context + 1 < batch.contexts.size()) end = std::min(end, batch.contexts[lane.context + 1].step);
    const std::vector<trace::TimeMark>& times = batch.times;
    while (lane.time + 1 < times.size() && times[lane.time + 1].step <= lane.unit) lane.time++;
    while (times[lane.time].tsc < limit && lane.time + 1 < times.size() && times[lane.time + 1].step < end)
      lane.time++;
    if (times[lane.time].tsc >= limit) end = std::max(times[lane.time].step, lane.unit + 1);
    deliver(lane, end);
  }
}

void Merger::deliver(Lane& lane, uint32_t end) {
  const trace::Batch& batch = *lane.flow->batch;
  const uint32_t begin = std::exchange(lane.unit, end);
  const trace::Context* context = &batch.contexts[lane.context];
  const std::vector<trace::Window>& windows = trace_->options().windows;
  if (windows.empty()) return listener_.on_run({lane.flow.get(), context, begin, end}, lane.flow);
  for (const trace::Window& window : windows) {
    const uint32_t first = first_at(batch.steps, begin, end, window.first);
    const uint32_t last =
        window.last == ~uint64_t{0} ? end : first_at(batch.steps, first, end, window.last + 1);
    if (first < last) listener_.on_run({lane.flow.get(), context, first, last}, lane.flow);
  }
}

void Merger::report(const Lane& lane, const trace::Event& event) {
  if (event.error == ErrorCode::kNone) {
    if (event.missing != nullptr && listener_.prints(event)) missing_.on_sample_in(*event.missing);
    return;
  }
  if (event.error == ErrorCode::kNoInstruction && event.missing == nullptr)
    note("the trace leads to addresses that hold no known code; --itrace=e lists them");
  if (event.missing != nullptr) listener_.on_doubt(std::nullopt);
  if (event.missing != nullptr && !missing_.on_error_in(*event.missing)) return;
  const trace::Batch& batch = *lane.flow->batch;
  const trace::Context& context = batch.contexts[lane.context];
  listener_.on_error(error_of(event.error, context.cpu, context.thread.pid, context.thread.tid,
                              batch.steps[event.step].from_ip,
                              trace_->timed() ? trace_->config().scale.to_time(event.error_time) : 0));
}

void Merger::push(Entry entry) {
  heap_.emplace_back();
  fill(heap_.size() - 1, entry);
}

// The hole first moves up past every later time.
void Merger::fill(size_t hole, Entry entry) {
  for (; hole != 0 && heap_[(hole - 1) / 2].time > entry.time; hole = (hole - 1) / 2)
    heap_[hole] = heap_[(hole - 1) / 2];
  heap_[hole] = entry;
}

// The hole at the top sinks to a leaf, to the right where times are equal, and the last entry fills it.
Merger::Entry Merger::pop() {
  const Entry top = heap_.front();
  size_t hole = 0;
  for (size_t child = 1; child < heap_.size(); child = 2 * hole + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].time <= heap_[child].time) child++;
    heap_[std::exchange(hole, child)] = heap_[child];
  }
  if (hole + 1 != heap_.size()) fill(hole, heap_.back());
  heap_.pop_back();
  return top;
}

}  // namespace ptscript::samples
