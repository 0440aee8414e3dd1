// Puts the streams of a trace and the recording's own records into one order, which is perf's: the stream
// that is furthest behind runs until it has passed the next one, or has reached the next record. It goes by
// the batches' TimeMarks, and reads steps only to cut runs to the windows of --time.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <vector>

#include "samples/missing_files.h"
#include "samples/sampler.h"
#include "samples/stream_heap.h"
#include "trace/decoder.h"

namespace ptscript::samples {

// Hears of everything in order, on the thread that runs the merger.
class Listener {
 public:
  virtual ~Listener() = default;
  // None is empty, and those of one stream are of one flow. They last for the call, or as long as their flows
  // are kept.
  virtual void on_runs(Runs runs) = 0;
  // A decode error, or lost data.
  virtual void on_error(const recording::AuxtraceError& error) = 0;
  virtual void on_record(const recording::Record& record) = 0;
  // Whether the step with this event, a PSB or else an asynchronous branch, is printed: see MissingFiles.
  virtual bool prints(const trace::Event& /*event*/) const { return false; }
  // For shard.h: the times from which on_time and on_doubt are wanted. It is asked again after each.
  struct Alarms {
    uint64_t time = ~uint64_t{0};
    uint64_t tie = ~uint64_t{0};
  };
  virtual Alarms alarms() const { return {}; }
  // A stream is about to go on at this time.
  virtual void on_time(uint64_t /*time*/) {}
  // What comes next depends on all that came before. A tie between streams has a `time`.
  virtual void on_doubt(std::optional<uint64_t> /*time*/) {}
  // Called after each batch, with the bytes of trace that are done and their total.
  virtual void on_progress(uint64_t /*done*/, uint64_t /*total*/) {}
};

// perf's words for an error.
std::string_view message_of(trace::ErrorCode error);

class Merger {
 public:
  // `trace` is null if there is none to decode.
  Merger(const trace::Trace* trace, Period period, Workers& workers, Listener& listener);
  Merger(const Merger&) = delete;
  Merger& operator=(const Merger&) = delete;

  // Makes a stream begin at a PSB. For use before all else.
  void start_at(size_t stream, uint64_t position) { decoder_->start_at(stream, position); }
  // Takes the next record, after all the trace that comes before it.
  void add(const recording::Record& record);
  // The rest of the trace.
  void finish();
  // All of a recording.
  void run(const recording::Recording& recording, recording::Order order = recording::Order::kTime);

 private:
  // A stream, and the stretch of it that is in hand: one thread's, up to the next event.
  struct Lane {
    Run rest{};
    const trace::TimeMark* mark = nullptr;  // the next to be passed
    uint64_t latest = 0;                    // the greatest time of the stretch's marks, or 0
    const trace::TimeMark* marks_end = nullptr;
    size_t event = 0;  // the first after the stretch's start
    std::shared_ptr<const Flow> flow;
    Sampler sampler;
  };

  void start();
  bool load(Lane& lane);
  void run_until(uint64_t limit);
  std::optional<uint64_t> take_turn(Lane& lane, uint64_t limit);
  std::optional<uint64_t> advance(Lane& lane, uint64_t limit);
  static uint64_t advance_in_stretch(Lane& lane, uint64_t limit, Run*& out);
  bool begin_stretch(Lane& lane);
  void wake_to(machine::Moment moment);
  static void end_stretch_at(Lane& lane, uint32_t end);
  void report(const Lane& lane, const trace::Event& event);
  void deliver();

  const trace::Trace* trace_;
  Period period_;
  Listener& listener_;
  std::optional<trace::Decoder> decoder_;
  std::vector<Lane> lanes_;
  StreamHeap heap_;
  // Streams that are off the heap until the record of a switch, by its moment, with its time.
  std::multimap<machine::Moment, std::pair<uint64_t, size_t>> asleep_;
  machine::Moment moment_ = 0;             // after the last record
  uint64_t horizon_ = StreamHeap::kNever;  // the end of the last window
  uint64_t flow_count_ = 0;
  Listener::Alarms alarms_;
  std::array<Run, 512> runs_{};  // that the listener has yet to hear of
  Run* runs_end_ = runs_.data();
  std::vector<Run> in_windows_;
  MissingFiles missing_;
  bool started_ = false;
};

}  // namespace ptscript::samples
