#include "trace/config.h"

#include <algorithm>
#include <bit>
#include <sstream>

#include "base/error.h"
#include "base/seconds.h"

namespace ptscript::trace {
namespace {

constexpr uint32_t kIntelPt = 1;

// The words of AUXTRACE_INFO. Older recordings end early.
enum Word : uint8_t {
  kPmuType,
  kTimeShift,
  kTimeMult,
  kTimeZero,
  kHasTimeZero,
  kTscBit,
  kNoReturnCompressionBit,
  kSwitchSource,
  kSnapshot,
  kPerCpu,
  kMtcBit,
  kMtcPeriodBits,
  kCrystalN,
  kCrystalD,
  kCycBit,
  kMaxNonTurboRatio,
  kFilterLength,
  kFilter,  // text; then a word that says whether the CPU has Event Trace
};

// Bits of the event's config, which mirrors IA32_RTIT_CTL.
constexpr uint64_t kPassThrough = 1 << 0;  // BranchEn is to be taken as it is
constexpr uint64_t kPowerEvents = 1 << 4;
constexpr uint64_t kBranchEnable = 1 << 13;
constexpr uint64_t kCycThreshold = 15 << 19;
constexpr uint64_t kEventTrace = uint64_t{1} << 31;
constexpr uint64_t kNoTnt = uint64_t{1} << 55;

// "filter 0x1000/0x20@/bin/ls,stop 0xffffffff81000000/0x10": perf has already resolved the symbols.
std::vector<AddressFilter> parse_filters(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream words(text);
  std::vector<AddressFilter> filters;
  for (std::string action, range; words >> action >> range;) {
    AddressFilter& filter = filters.emplace_back();
    filter.stops = action == "stop" || action == "tracestop";
    char* rest = nullptr;
    filter.start = std::strtoull(range.c_str(), &rest, 0);
    if (*rest == '/') filter.size = std::strtoull(rest + 1, &rest, 0);
    if (*rest == '@') filter.file = rest + 1;
  }
  return filters;
}

// Whether the processor is one of these models of Intel's family 6.
bool is_model(const recording::Recording& recording, std::initializer_list<int> models) {
  return std::ranges::any_of(models, [&](int model) {
    return recording.features().cpuid.starts_with(fmt::format("GenuineIntel,6,{},", model));
  });
}

}  // namespace

std::optional<Config> read_config(const recording::Recording& recording) {
  if (!recording.auxtrace_info()) return std::nullopt;
  const recording::AuxtraceInfo& info = *recording.auxtrace_info();
  if (info.type != kIntelPt) {
    throw Unsupported(fmt::format(
        "{} holds AUX data of type {}, and only Intel PT is supported; --no-itrace prints the rest",
        recording.path(), info.type));
  }
  if (info.words.size() <= kPerCpu) fail("{} has a damaged description of its trace", recording.path());
  const auto word = [&](size_t index) { return index < info.words.size() ? info.words[index] : 0; };

  Config config;
  bool all_have_time = true;
  for (const recording::Event& event : recording.events()) {
    all_have_time &= event.attr.samples(recording::sample_type::kTime);
    config.in_samples |= event.attr.samples(recording::sample_type::kAux) && event.attr.aux_sample_size != 0;
    if (event.attr.type == word(kPmuType) && config.event == nullptr) config.event = &event;
  }
  if (config.event == nullptr) return std::nullopt;
  const uint64_t bits = config.event->attr.config;

  // With no scale on record, perf takes a tick for a nanosecond.
  config.scale =
      machine::TscScale({word(kTimeShift), std::max<uint64_t>(word(kTimeMult), 1), word(kTimeZero)});
  config.switches = static_cast<SwitchSource>(word(kSwitchSource) & 3);
  config.per_cpu = word(kPerCpu) != 0;
  config.snapshot = word(kSnapshot) != 0;
  config.has_tsc = (bits & word(kTscBit)) != 0;
  config.has_mtc = (bits & word(kMtcBit)) != 0;
  config.has_cyc = (bits & word(kCycBit)) != 0;
  config.timed = config.has_tsc && word(kHasTimeZero) != 0 && word(kTimeMult) != 0 && all_have_time;
  config.traces_kernel = !config.event->attr.has(recording::AttrFlag::kExcludeKernel);
  config.branches = (bits & kPassThrough) == 0 || (bits & kBranchEnable) != 0;
  config.has_tnt = (bits & kNoTnt) == 0;
  config.compresses_returns = (bits & word(kNoReturnCompressionBit)) == 0;
  config.power_events = (bits & kPowerEvents) != 0;
  config.events = (bits & kEventTrace) != 0;
  config.cyc_threshold = config.has_cyc && (bits & kCycThreshold) != 0;
  config.fup_has_next_ip = is_model(recording, {92});
  config.cyc_hides_overflow = config.has_cyc && is_model(recording, {78, 94, 142, 158, 165, 166});
  if (const uint64_t mask = word(kMtcPeriodBits); mask != 0) {
    config.mtc_shift = ((bits & mask) >> std::countr_zero(mask)) & 15;
  }
  config.tsc_per_crystal_n = word(kCrystalN);
  config.tsc_per_crystal_d = config.tsc_per_crystal_n != 0 ? word(kCrystalD) : 0;

  const uint64_t tsc_hz = config.scale.ticks_in(kSecond);
  config.max_non_turbo_ratio = word(kMaxNonTurboRatio);
  if (config.max_non_turbo_ratio == 0) config.max_non_turbo_ratio = (tsc_hz + 50'000'000) / 100'000'000;
  if (config.max_non_turbo_ratio != 0) config.bus_khz = tsc_hz / config.max_non_turbo_ratio / 1000;

  size_t after_filter = kFilter;
  if (const uint64_t length = word(kFilterLength); length != 0) {
    ByteReader reader(info.bytes, "the address filter");
    reader.skip(kFilter * sizeof(uint64_t));
    config.filters = parse_filters(std::string(reader.text(length)));
    after_filter += length / 8 + 1;
  }
  config.reports_iflag = word(after_filter) != 0;
  return config;
}

}  // namespace ptscript::trace
