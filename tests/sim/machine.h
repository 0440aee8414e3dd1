// A simulated machine with Intel PT, which replays captured commands side by side under `perf record`.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "arguments.h"
#include "setup.h"
#include "trace_unit.h"
#include "workload.h"

namespace ptscript::sim {

// README.md explains each option. Zero turns a feature off.
struct Replay {
  void take_options(Arguments& options);

  Setup setup;
  TraceHabits habits;
  AddressFilter filter;
  uint64_t seed = 1;
  uint64_t max_blocks = std::numeric_limits<uint64_t>::max();
  uint64_t chunk = 2 << 20, snapshot = 0, aux_sample = 0;  // bytes
  uint64_t sample_every = 0, round_every = 0;              // ticks
  uint64_t overflow_every = 0;                             // blocks
  uint64_t lose_every = 0;                                 // chunks
  std::string true_flow_path, bare_trace_path;
};

// Writes the recording, and returns the number of instructions traced.
uint64_t replay(const Replay& options, const std::vector<std::string>& captures, const std::string& output);

}  // namespace ptscript::sim
