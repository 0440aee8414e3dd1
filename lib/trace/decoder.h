// Walks streams on many threads. A stream is cut into chunks at PSBs, and each chunk is walked from a cold
// start. A PSB+ restates nearly everything, and a short run-up recovers the rest: the length of a cycle,
// the last branch, the thread. So a chunk's own steps begin at a seam a little past its PSB, and the chunk
// before it runs on to that same seam. If the two walks are then in equal states, the guess was right. If
// not, the chunk is walked again from the true state. The steps are the same either way.
#pragma once

#include <memory>
#include <queue>
#include <vector>

#include "base/pool.h"
#include "base/workers.h"
#include "trace/trace.h"

namespace ptscript::trace {

class Walker;

// For one thread to use, the one that owns `workers`.
class Decoder {
 public:
  Decoder(const Trace& trace, Workers& workers);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  // The next batch of a stream, or null at its end.
  std::shared_ptr<Batch> next(size_t stream);

  // Makes a stream begin at the PSB at `position`, from a cold start. For use before the first next().
  void start_at(size_t stream, uint64_t position);

  // Bytes of trace behind the batches so far, and in all.
  uint64_t progress() const { return progress_; }
  uint64_t total() const { return total_; }

 private:
  struct Chunk;
  struct Lane;

  Walker& walker();
  void plan(size_t stream);
  void begin_chunk(size_t stream);
  void keep_workers_busy();

  const Trace& trace_;
  Workers& workers_;
  bool guesses_;     // whether chunks are walked ahead at all
  uint64_t run_up_;  // in bytes
  std::vector<std::unique_ptr<Walker>> walkers_;
  std::vector<Lane> lanes_;
  // The streams by the time of their next chunk, which is about the order in which those are needed.
  using Due = std::pair<uint64_t, size_t>;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  size_t chunks_ahead_ = 0;
  size_t busy_lanes_ = 0;  // that have any of those
  Pool<Batch> batches_;
  uint64_t progress_ = 0;
  uint64_t total_ = 0;
  bool started_ = false;
};

}  // namespace ptscript::trace
