#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "machine/machine.h"
#include "recording/recording.h"
#include "trace/config.h"

namespace ptscript::trace {

// How a segment follows the one before it.
enum class Joint : uint8_t {
  kContinues,
  kAfterLoss,   // the kernel dropped data in between
  kStartsAnew,  // it is another snapshot
};

// Whole packets from one AUX buffer.
struct Segment {
  const recording::AuxBuffer* buffer = nullptr;
  uint64_t skipped = 0;  // bytes at the start of the buffer that are no part of it
  uint64_t size = 0;
  uint64_t position = 0;   // in the stream
  uint64_t reference = 0;  // a TSC from about its time, which supplies the byte that TSC packets lack
  Joint joint = Joint::kStartsAnew;

  uint64_t end() const { return position + size; }
};

// All the trace of one CPU or of one thread, as one run of bytes in which no byte comes twice.
class Stream {
 public:
  Stream(const recording::Recording& recording, uint32_t index, int32_t cpu, int32_t tid)
      : recording_(&recording), index_(index), cpu_(cpu), tid_(tid) {}

  uint32_t index() const { return index_; }
  int32_t cpu() const { return cpu_; }  // -1 for a thread's
  int32_t tid() const { return tid_; }
  uint64_t size() const { return segments_.empty() ? 0 : segments_.back().end(); }
  const std::vector<Segment>& segments() const { return segments_; }
  // The index of the segment that holds `position`; their number if none does.
  size_t segment_at(uint64_t position) const;

  // Reads within one segment. Returns the number of bytes.
  size_t read(const Segment& segment, uint64_t position, std::span<uint8_t> into) const;

  // The position of the first PSB at or after `position`; size() if there is none.
  uint64_t find_psb(uint64_t position) const;
  // The time in the PSB+ at `position`, if it has one.
  std::optional<uint64_t> time_of_psb(uint64_t position) const;
  // The last PSB at or after `position` whose time is before `tsc`.
  std::optional<uint64_t> last_psb_before(uint64_t tsc, uint64_t position) const;

  void append(Segment segment);

 private:
  const recording::Recording* recording_;
  uint32_t index_;
  int32_t cpu_;
  int32_t tid_;
  std::vector<Segment> segments_;
};

// Completes the 56 bits of a TSC packet to the value nearest `reference`.
inline uint64_t widen_tsc(uint64_t low, uint64_t reference) {
  return reference + (static_cast<int64_t>((low - reference) << 8) >> 8);
}

// The streams that hold any data, in perf's order.
std::vector<Stream> make_streams(const recording::Recording& recording, const Config& config,
                                 const machine::Machine& machine,
                                 const std::function<bool(int32_t)>& wants_cpu);

}  // namespace ptscript::trace
