// Puts the streams of a trace and the recording's own records into one order, which is perf's: the stream
// that is furthest behind runs until it has passed the next one, or has reached the next record. The CPUs'
// clocks tick together, so equal times are the rule, and which of them goes first follows from how perf's
// heap happens to stand. The heap here therefore moves its entries just as that one does.
#pragma once

#include <memory>

#include <vector>

#include "samples/missing_files.h"
#include "samples/sampler.h"
#include "trace/decoder.h"

namespace ptscript::samples {

// Hears of everything in order, on the thread that runs the merger.
class Listener {
 public:
  virtual ~Listener() = default;
  // The run lasts as long as `flow` does.
  virtual void on_run(const Run& run, const std::shared_ptr<const Flow>& flow) = 0;
  // A decode error, or lost data.
  virtual void on_error(const recording::AuxtraceError& error) = 0;
  virtual void on_record(const recording::Record& record) = 0;
  // Whether the step with this event, a PSB or else an asynchronous branch, is printed: see MissingFiles.
  virtual bool prints(const trace::Event& /*event*/) const { return false; }
  // What comes next depends on all that came before: see shard.h. A tie between streams has a `time`.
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

  // Makes a stream begin at a PSB. For use before all else.
  void start_at(size_t stream, uint64_t position) { decoder_->start_at(stream, position); }
  // Takes the next record, after all the trace that comes before it.
  void add(const recording::Record& record);
  // The rest of the trace.
  void finish();
  // All of a recording.
  void run(const recording::Recording& recording, recording::Order order = recording::Order::kTime);

 private:
  struct Lane {
    Sampler sampler;
    std::shared_ptr<const Flow> flow;
    uint32_t unit = 0;  // the next to go out
    size_t event = 0;   // the first at or after it
    size_t context = 0;
    size_t time = 0;
  };
  struct Entry {
    uint64_t time;
    uint32_t stream;
  };

  void start();
  bool load(uint32_t stream);
  void run_until(uint64_t limit);
  bool advance(uint32_t stream, uint64_t limit);
  void deliver(Lane& lane, uint32_t end);
  void report(const Lane& lane, const trace::Event& event);
  void push(Entry entry);
  void fill(size_t hole, Entry entry);
  Entry pop();

  const trace::Trace* trace_;
  Period period_;
  Listener& listener_;
  std::optional<trace::Decoder> decoder_;
  std::vector<Lane> lanes_;
  std::vector<Entry> heap_;
  MissingFiles missing_;
  bool started_ = false;
};

}  // namespace ptscript::samples
