// How a recording is made: the machine's clock, and the options that `perf record` was given.
#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "arguments.h"
#include "perf_file.h"

namespace ptscript::sim {

struct Clock {
  uint64_t nanoseconds(uint64_t tsc) const { return zero + uint64_t(__uint128_t(tsc) * mult >> shift); }

  uint64_t shift = 31, mult = 894'784'853, zero = -9'000'000'000;  // 2.4 GHz
  uint64_t tsc_per_ctc = 100;
  uint64_t nominal_ratio = 24;  // the core:bus ratio at which a cycle is a tick of the TSC
};

// The `config` of the intel_pt event, by the names of perf's terms: tsc, cyc, psb_period and so on.
class PtConfig {
 public:
  PtConfig();
  void take_options(Arguments& options);

  static uint64_t mask(std::string_view term);
  uint64_t get(std::string_view term) const;
  uint64_t bits() const { return bits_; }
  const std::string& terms() const { return terms_; }  // those that were given

 private:
  uint64_t bits_ = 0;
  std::string terms_;
};

// The values are those of AUXTRACE_INFO.
enum class Switches : uint8_t { kNone, kSchedSwitch, kTask, kCpuWide };

// An event recorded beside the trace. The recorder adds the fields that all samples share.
struct SampledEvent {
  std::string name;
  perf_event_attr attr{};
};

struct Setup {
  void take_options(Arguments& options);

  bool timed() const { return !per_thread || timestamps; }
  int buffers() const { return per_thread ? int(threads.size()) : cpus; }

  Clock clock;
  PtConfig pt;
  PerfFile::Format format;
  int cpus = 4;
  bool per_thread = false;
  bool timestamps = false;       // in the records of a per-thread recording too
  std::vector<int32_t> threads;  // those that perf was pointed at
  bool kernel = false;
  bool snapshot = false;
  bool rounds = false;
  bool mmap_build_ids = false;
  Switches switches = Switches::kTask;
  std::string filter;
  std::string perf_version = "6.12.0";  // empty for none
  std::string hostname = "ptsim";
  std::string cpuid = "GenuineIntel,6,140,1";
  std::vector<SampledEvent> events;
};

}  // namespace ptscript::sim
