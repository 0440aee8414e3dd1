#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/tsc.h"
#include "recording/recording.h"

namespace ptscript::trace {

// One range of `perf record --filter`.
struct AddressFilter {
  bool stops = false;  // tracing stops inside it; otherwise it runs only inside
  uint64_t start = 0;  // an offset in the file, or an address in the kernel
  uint64_t size = 0;
  std::string file;  // empty for the kernel
};

// Which records say what thread a CPU runs. The values are perf's.
enum class SwitchSource : uint8_t { kNone, kTracepoint, kSwitchRecords, kCpuWideRecords };

// How the trace was recorded.
struct Config {
  const recording::Event* event = nullptr;
  machine::TscScale scale;
  std::vector<AddressFilter> filters;
  SwitchSource switches = SwitchSource::kNone;

  bool per_cpu = false;
  bool snapshot = false;
  bool in_samples = false;  // perf record --aux-sample
  bool has_tsc = false;
  bool has_mtc = false;
  bool has_cyc = false;
  bool timed = false;  // whether the trace and every record can be put in order of time
  bool traces_kernel = false;
  bool branches = true;
  bool has_tnt = true;
  bool compresses_returns = true;
  bool power_events = false;
  bool events = false;              // Event Trace was on
  bool reports_iflag = false;       // the CPU has Event Trace
  bool cyc_threshold = false;       // CYC packets may be left out
  bool fup_has_next_ip = false;     // Goldmont's erratum: a FUP may hold the IP after an indirect branch
  bool cyc_hides_overflow = false;  // erratum SKD007: an OVF may cut a CYC packet short
  unsigned mtc_shift = 0;           // an MTC every 2^mtc_shift ticks of the crystal clock
  uint32_t tsc_per_crystal_n = 0;   // the ratio of the two clocks; 0 if unknown
  uint32_t tsc_per_crystal_d = 0;
  uint32_t max_non_turbo_ratio = 0;  // the core-to-bus ratio at which a cycle is one TSC tick
  uint32_t bus_khz = 0;

  uint64_t crystal_to_tsc(uint64_t ticks) const {
    const uint64_t whole = ticks / tsc_per_crystal_d;
    return whole * tsc_per_crystal_n + ticks % tsc_per_crystal_d * tsc_per_crystal_n / tsc_per_crystal_d;
  }
  // The nanoseconds between MTC packets; 0 if there are none.
  uint64_t mtc_period() const {
    if (!has_mtc || tsc_per_crystal_d == 0) return 0;
    return scale.to_time(crystal_to_tsc(uint64_t{1} << mtc_shift)) - scale.to_time(0);
  }
};

// Nothing if the recording has no AUX data. Throws an Error if that is not Intel PT.
std::optional<Config> read_config(const recording::Recording& recording);

}  // namespace ptscript::trace
