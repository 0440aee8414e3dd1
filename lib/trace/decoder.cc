#include "trace/decoder.h"

#include <deque>

#include "trace/walker.h"

namespace ptscript::trace {
namespace {

// With CYC packets the run-up must span a few MTCs, to measure a cycle.
constexpr uint64_t kRunUp = 64;
constexpr uint64_t kRunUpWithCyc = 768;
constexpr size_t kChunksAheadPerWorker = 2;
// Streams come to the ends of their chunks at any time, and so at times all at once. Each that is busy gets
// one more.
constexpr size_t kMostBusyLanes = 8;
// So that the first lines need not wait for a whole chunk of every stream.
constexpr uint64_t kFirstBatch = 1024;

}  // namespace

struct Decoder::Chunk {
  uint64_t seam = 0;
  WalkState first;  // at the seam
  WalkState last;
  std::shared_ptr<Batch> batch;
  std::future<void> done;
};

struct Decoder::Lane {
  WalkState state;
  std::deque<std::unique_ptr<Chunk>> chunks;
  uint64_t next_psb = 0;  // of the first chunk that is not yet begun
};

Decoder::Decoder(const Trace& trace, Workers& workers)
    : trace_(trace),
      workers_(workers),
      // Cycles that are reckoned from the time are rounded in a way that depends on all the past.
      guesses_(workers.count() > 1 && (!trace.options().cycles || trace.config().has_cyc)),
      run_up_(trace.config().has_cyc ? kRunUpWithCyc : kRunUp),
      walkers_(workers.count()),
      lanes_(trace.streams().size()) {
  for (const Stream& stream : trace.streams()) {
    total_ += stream.size();
    start_at(stream.index(), 0);
  }
}

Decoder::~Decoder() {
  for (const Lane& lane : lanes_) {
    for (const auto& chunk : lane.chunks) workers_.wait(chunk->done);
  }
}

void Decoder::start_at(size_t stream, uint64_t position) {
  const Stream& source = trace_.streams()[stream];
  if (position < source.size()) {
    lanes_[stream].state = Walker::cold_state(trace_, source, position);
  } else {
    lanes_[stream].state.sync = Sync::kEnded;
  }
  progress_ += position;
}

Walker& Decoder::walker() {
  std::unique_ptr<Walker>& own = walkers_[Workers::current()];
  if (!own) own = std::make_unique<Walker>(trace_);
  return *own;
}

// Finds where the chunk after the last one begins.
void Decoder::plan(size_t stream) {
  const Stream& source = trace_.streams()[stream];
  Lane& lane = lanes_[stream];
  const uint64_t position = lane.state.mark.position;
  lane.next_psb =
      source.find_psb(lane.next_psb > position ? lane.next_psb + trace_.options().chunk_size : position + 1);
  if (lane.next_psb == source.size()) return;
  due_.emplace(trace_.timed() ? source.time_of_psb(lane.next_psb).value_or(0)
                              : trace_.turn_of(source, source.segments()[source.segment_at(lane.next_psb)]),
               stream);
}

void Decoder::begin_chunk(size_t stream) {
  Lane& lane = lanes_[stream];
  const uint64_t psb = lane.next_psb;
  if (lane.state.sync == Sync::kEnded) return;
  plan(stream);
  if (psb + run_up_ < lane.state.mark.position) return;
  busy_lanes_ += lane.chunks.empty() ? 1 : 0;
  Chunk& chunk = *lane.chunks.emplace_back(std::make_unique<Chunk>());
  chunk.seam = psb + run_up_;
  chunk.done = workers_.start(Workers::Taker::kOthers, [this, &chunk, &source = trace_.streams()[stream], psb,
                                                        until = lane.next_psb + run_up_] {
    chunk.batch = batches_.take();
    chunk.first = Walker::cold_state(trace_, source, psb);
    walker().walk(source, chunk.first, chunk.seam, *chunk.batch);
    chunk.last = chunk.first;
    walker().walk(source, chunk.last, until, *chunk.batch);
  });
  chunks_ahead_++;
}

void Decoder::keep_workers_busy() {
  for (size_t stream = 0; !started_ && stream < lanes_.size(); stream++) plan(stream);
  started_ = true;
  const auto wanted = [&] {
    return kChunksAheadPerWorker * workers_.count() + std::clamp<size_t>(busy_lanes_, 1, kMostBusyLanes) - 1;
  };
  while (chunks_ahead_ < wanted() && !due_.empty()) {
    const size_t stream = due_.top().second;
    due_.pop();
    begin_chunk(stream);
  }
}

std::shared_ptr<Batch> Decoder::next(size_t stream) {
  Lane& lane = lanes_[stream];
  const uint64_t position = lane.state.mark.position;
  const bool ended = lane.state.sync == Sync::kEnded;
  std::shared_ptr<Batch> batch;
  while (!batch && !lane.chunks.empty() && (ended || lane.chunks.front()->seam <= position)) {
    chunks_ahead_--;
    keep_workers_busy();
    workers_.wait(lane.chunks.front()->done);
    const std::unique_ptr<Chunk> chunk = std::move(lane.chunks.front());
    lane.chunks.pop_front();
    busy_lanes_ -= lane.chunks.empty() ? 1 : 0;
    chunk->done.get();
    if (!ended && chunk->first == lane.state) {
      lane.state = std::move(chunk->last);
      batch = std::move(chunk->batch);
    }
  }
  if (ended) return nullptr;
  if (!batch) {
    uint64_t until = position + (position == 0 ? kFirstBatch : trace_.options().chunk_size);
    if (guesses_) {
      keep_workers_busy();
      const uint64_t seam = lane.chunks.empty() ? lane.next_psb + run_up_ : lane.chunks.front()->seam;
      if (seam > position) until = std::min(until, seam);
    }
    batch = batches_.take();
    walker().walk(trace_.streams()[stream], lane.state, until, *batch);
  }
  progress_ += lane.state.mark.position - position;
  return batch;
}

}  // namespace ptscript::trace
