#include "setup.h"

#include <array>

#include "base/error.h"

namespace ptscript::sim {
namespace {

struct Term {
  uint64_t mask() const { return ((uint64_t{1} << width) - 1) << shift; }

  std::string_view name;
  unsigned shift, width;
  uint64_t usual;
};

// As in /sys/bus/event_source/devices/intel_pt/format, with perf's defaults.
constexpr auto kTerms = std::to_array<Term>({
    {"pt", 0, 1, 1},
    {"cyc", 1, 1, 0},
    {"pwr_evt", 4, 1, 0},
    {"fup_on_ptw", 5, 1, 0},
    {"mtc", 9, 1, 1},
    {"tsc", 10, 1, 1},
    {"noretcomp", 11, 1, 0},
    {"ptw", 12, 1, 0},
    {"branch", 13, 1, 1},
    {"mtc_period", 14, 4, 3},
    {"cyc_thresh", 19, 4, 0},
    {"psb_period", 24, 4, 3},
    {"event", 31, 1, 0},
    {"notnt", 55, 1, 0},
});

const Term& term_named(std::string_view name) {
  for (const Term& term : kTerms) {
    if (term.name == name) return term;
  }
  fail("intel_pt has no term {}", name);
}

}  // namespace

PtConfig::PtConfig() {
  for (const Term& term : kTerms) bits_ |= term.usual << term.shift;
}

void PtConfig::take_options(Arguments& options) {
  for (const Term& term : kTerms) {
    const bool bare = options.flag(term.name);
    const uint64_t value = bare ? 1 : options.number(term.name, get(term.name));
    if (value == get(term.name)) continue;
    if (value >> term.width != 0) fail("{} cannot be {}", term.name, value);
    bits_ = (bits_ & ~term.mask()) | value << term.shift;
    terms_ += fmt::format("{}{}", terms_.empty() ? "" : ",", term.name);
    if (!bare) terms_ += fmt::format("={}", value);
  }
}

uint64_t PtConfig::mask(std::string_view term) { return term_named(term).mask(); }

uint64_t PtConfig::get(std::string_view term) const { return (bits_ & mask(term)) >> term_named(term).shift; }

void Setup::take_options(Arguments& options) {
  pt.take_options(options);
  clock.shift = options.number("time-shift", clock.shift);
  clock.mult = options.number("time-mult", clock.mult);
  clock.zero = options.number("time-zero", clock.zero);
  clock.tsc_per_ctc = options.number("tsc-per-ctc", clock.tsc_per_ctc);
  clock.nominal_ratio = options.number("nominal-ratio", clock.nominal_ratio);
  format.container = PerfFile::Container(options.choice("format", {"file", "pipe", "directory"}));
  format.compression = PerfFile::Compression(options.choice("zstd", {"0", "1", "2"}));
  cpus = int(options.number("cpus", cpus));
  per_thread = options.flag("per-thread");
  timestamps = options.flag("timestamps");
  mmap_build_ids = options.flag("buildid-mmap");
  constexpr std::array kSwitches = {Switches::kTask, Switches::kCpuWide, Switches::kSchedSwitch,
                                    Switches::kNone};
  switches = kSwitches[options.choice("switches", {"task", "cpu-wide", "sched", "none"})];
  if (per_thread) switches = Switches::kNone;
  perf_version = options.text("perf-version").value_or(perf_version);
  hostname = options.text("hostname").value_or(hostname);
  cpuid = options.text("cpuid").value_or(cpuid);
}

}  // namespace ptscript::sim
