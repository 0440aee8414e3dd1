#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "code/graph.h"
#include "machine/machine.h"
#include "trace/config.h"
#include "trace/flow.h"
#include "trace/stream.h"

namespace ptscript::trace {

// What to do when the trace and the code part ways.
enum class Recovery : uint8_t {
  kSafe,  // trust nothing from before: no branch is made up
  kPerf,  // keep perf's guesses
};

// Both ends are in it.
struct Window {
  uint64_t first = 0;
  uint64_t last = ~uint64_t{0};
};

struct Options {
  Grain grain = Grain::kBranches;
  // If set, the branches that have a step however coarse the grain is. It is asked once for each block, on
  // any thread.
  std::function<bool(const code::Site&, code::Flags)> wants_branch;
  Recovery recovery = Recovery::kSafe;
  // 1: walk no code, and yield only the addresses in packets. 2: only those in PSB+.
  unsigned quick = 0;
  bool untimed = false;  // decode as if the trace had no time
  // If not 0, a power of two. Wherever a period of so many TSC ticks may begin, each block has a step.
  uint64_t period = 0;
  bool cycles = false;
  bool stale_instructions = false;         // fill in Event::stale
  std::vector<Window> windows;             // of TSC, in order: the walk seeks over what lies outside
  std::function<bool(int32_t)> wants_cpu;  // if set, the streams of other CPUs are left out
  uint64_t chunk_size = 0;                 // the least number of bytes in a job; 0 leaves it to the Trace

  // Whether any instruction may be singled out.
  bool shows_blocks() const { return grain >= Grain::kBlocks || period != 0; }
};

// A recording's trace, and all that every walk of it shares. Any thread may use it.
class Trace {
 public:
  Trace(const recording::Recording& recording, const machine::Machine& machine, Config config,
        Options options);

  const Config& config() const { return config_; }
  const Options& options() const { return options_; }
  const machine::Machine& machine() const { return machine_; }
  const std::vector<Stream>& streams() const { return streams_; }
  code::Graphs& graphs() const { return graphs_; }
  const code::Block& nowhere() const { return graphs_.nowhere(); }

  // Whether steps have times. If not, they have moments in their place.
  bool timed() const { return config_.timed && !options_.untimed; }
  // Whether each step but an error counts for a TimeMark. Otherwise one that only ends a block does not: perf
  // has no stop there, and the order of samples with equal times depends on where it stops.
  bool marks_blocks() const {
    return !options_.shows_blocks() || options_.grain == Grain::kInstructions || streams_.size() == 1 ||
           !timed();
  }
  // A record's place among the times of steps. It takes effect for the steps at that time and later.
  uint64_t time_of(const recording::Record& record) const;
  uint64_t tsc_of(uint64_t time) const;
  // The moment that holds at a step's time, and the time at which it no longer does.
  std::pair<machine::Moment, uint64_t> moment_at(uint64_t time) const;
  // What stands for time in a segment of a trace that has none. perf decodes it when its thread exits,
  // or when its sample comes.
  machine::Moment turn_of(const Stream& stream, const Segment& segment) const;

  // The kernel's __switch_to, if the change of thread is to be put there; otherwise 0.
  uint64_t switch_ip() const { return switch_ip_; }
  // The function in the scheduler that writes the record of a switch.
  uint64_t switch_record_ip() const { return switch_record_ip_; }

 private:
  const machine::Machine& machine_;
  Config config_;
  Options options_;
  std::vector<Stream> streams_;
  std::vector<uint64_t> change_times_;   // in TSC ticks, for each of the machine's changes
  std::vector<uint64_t> exit_ordinals_;  // for each stream
  uint64_t switch_ip_ = 0;
  uint64_t switch_record_ip_ = 0;
  mutable code::Graphs graphs_;
};

}  // namespace ptscript::trace
