#include "print/records/attr_text.h"

#include <sys/utsname.h>

#include <array>

#include "base/messages.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using recording::Attr;
using recording::Features;
namespace event_type = recording::event_type;

// Each list of names is by number, or by bit.
constexpr auto kTypes =
    std::to_array<std::string_view>({"HARDWARE", "SOFTWARE", "TRACEPOINT", "HW_CACHE", "RAW", "BREAKPOINT"});
constexpr auto kHardwareEvents = std::to_array<std::string_view>(
    {"CPU_CYCLES", "INSTRUCTIONS", "CACHE_REFERENCES", "CACHE_MISSES", "BRANCH_INSTRUCTIONS", "BRANCH_MISSES",
     "BUS_CYCLES", "STALLED_CYCLES_FRONTEND", "STALLED_CYCLES_BACKEND", "REF_CPU_CYCLES"});
constexpr auto kSoftwareEvents = std::to_array<std::string_view>(
    {"CPU_CLOCK", "TASK_CLOCK", "PAGE_FAULTS", "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "PAGE_FAULTS_MIN",
     "PAGE_FAULTS_MAJ", "ALIGNMENT_FAULTS", "EMULATION_FAULTS", "DUMMY", "BPF_OUTPUT", "CGROUP_SWITCHES"});
constexpr auto kCaches = std::to_array<std::string_view>({"L1D", "L1I", "LL", "DTLB", "ITLB", "BPU", "NODE"});
constexpr auto kCacheOperations = std::to_array<std::string_view>({"READ", "WRITE", "PREFETCH"});
constexpr auto kCacheResults = std::to_array<std::string_view>({"ACCESS", "MISS"});
constexpr auto kReadFormats =
    std::to_array<std::string_view>({"TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", "ID", "GROUP", "LOST"});
constexpr auto kBranchSampleTypes = std::to_array<std::string_view>(
    {"USER",     "KERNEL",    "HV",        "ANY",      "ANY_CALL",   "ANY_RETURN", "IND_CALL",
     "ABORT_TX", "IN_TX",     "NO_TX",     "COND",     "CALL_STACK", "IND_JUMP",   "CALL",
     "NO_FLAGS", "NO_CYCLES", "TYPE_SAVE", "HW_INDEX", "PRIV_SAVE",  "COUNTERS"});
constexpr auto kFlags = std::to_array<std::string_view>({"disabled",
                                                         "inherit",
                                                         "pinned",
                                                         "exclusive",
                                                         "exclude_user",
                                                         "exclude_kernel",
                                                         "exclude_hv",
                                                         "exclude_idle",
                                                         "mmap",
                                                         "comm",
                                                         "freq",
                                                         "inherit_stat",
                                                         "enable_on_exec",
                                                         "task",
                                                         "watermark",
                                                         "precise_ip",
                                                         "",
                                                         "mmap_data",
                                                         "sample_id_all",
                                                         "exclude_host",
                                                         "exclude_guest",
                                                         "exclude_callchain_kernel",
                                                         "exclude_callchain_user",
                                                         "mmap2",
                                                         "comm_exec",
                                                         "use_clockid",
                                                         "context_switch",
                                                         "write_backward",
                                                         "namespaces",
                                                         "ksymbol",
                                                         "bpf_event",
                                                         "aux_output",
                                                         "cgroup",
                                                         "text_poke",
                                                         "build_id",
                                                         "inherit_thread",
                                                         "remove_on_exec",
                                                         "sigtrap",
                                                         "defer_callchain",
                                                         "defer_output"});

void add_bit_name(std::string& text, std::string_view name) {
  append(text, "{}{}", text.empty() ? "" : "|", name);
}

std::string bit_names(uint64_t bits, std::span<const std::string_view> names) {
  std::string text;
  for (size_t bit = 0; bit < names.size(); bit++) {
    if (((bits >> bit) & 1) != 0) add_bit_name(text, names[bit]);
  }
  return text;
}

// perf lists these out of order, and leaves out TRANSACTION.
std::string sample_type_names(const Attr& attr) {
  using namespace recording::sample_type;
  constexpr auto kNames =
      std::to_array<std::pair<uint64_t, std::string_view>>({{kIp, "IP"},
                                                            {kTid, "TID"},
                                                            {kTime, "TIME"},
                                                            {kAddr, "ADDR"},
                                                            {kRead, "READ"},
                                                            {kCallchain, "CALLCHAIN"},
                                                            {kId, "ID"},
                                                            {kCpu, "CPU"},
                                                            {kPeriod, "PERIOD"},
                                                            {kStreamId, "STREAM_ID"},
                                                            {kRaw, "RAW"},
                                                            {kBranchStack, "BRANCH_STACK"},
                                                            {kRegsUser, "REGS_USER"},
                                                            {kStackUser, "STACK_USER"},
                                                            {kIdentifier, "IDENTIFIER"},
                                                            {kRegsIntr, "REGS_INTR"},
                                                            {kDataSrc, "DATA_SRC"},
                                                            {kWeight, "WEIGHT"},
                                                            {kPhysAddr, "PHYS_ADDR"},
                                                            {kAux, "AUX"},
                                                            {kCgroup, "CGROUP"},
                                                            {kDataPageSize, "DATA_PAGE_SIZE"},
                                                            {kCodePageSize, "CODE_PAGE_SIZE"},
                                                            {kWeightStruct, "WEIGHT_STRUCT"}});
  std::string text;
  for (const auto& [bit, name] : kNames) {
    if (attr.samples(bit)) add_bit_name(text, name);
  }
  return text;
}

std::string type_meaning(const Attr& attr, const Features& features) {
  const std::string_view pmu = features.pmu_name(attr.type);
  if (attr.type >= kTypes.size() || (attr.type == event_type::kRaw && !pmu.empty())) return std::string(pmu);
  return fmt::format("PERF_TYPE_{}", kTypes[attr.type]);
}

std::string prefixed(std::string_view prefix, std::string_view name) {
  return name.empty() ? "" : fmt::format("{}{}", prefix, name);
}

std::string cache_meaning(uint64_t config) {
  const std::string_view cache = name_at(kCaches, config & 0xff);
  const std::string_view operation = name_at(kCacheOperations, (config >> 8) & 0xff);
  const std::string_view result = name_at(kCacheResults, (config >> 16) & 0xff);
  if (cache.empty() || operation.empty() || result.empty()) return {};
  return fmt::format("{0}RESULT_{1} | {0}OP_{2} | {0}{3}", "PERF_COUNT_HW_CACHE_", result, operation, cache);
}

// perf asks the running kernel for a tracepoint's name, so it has one only on the machine that recorded.
bool was_recorded_here(const Features& features) {
  utsname here{};
  if (uname(&here) != 0) return false;
  return features.hostname == here.nodename && features.os_release == here.release;
}

std::string config_meaning(const Attr& attr, const Features& features) {
  if (attr.type == event_type::kSoftware)
    return prefixed("PERF_COUNT_SW_", name_at(kSoftwareEvents, attr.config));
  if (attr.type == event_type::kTracepoint && features.tracepoint_names.contains(attr.config) &&
      was_recorded_here(features)) {
    return features.tracepoint_names.at(attr.config);
  }
  if (attr.type != event_type::kHardware && attr.type != event_type::kHardwareCache) return {};
  std::string meaning = attr.type == event_type::kHardware
                            ? prefixed("PERF_COUNT_HW_", name_at(kHardwareEvents, attr.config & 0xffffffff))
                            : cache_meaning(attr.config);
  // On a hybrid CPU, the upper half names the kind of core.
  const std::string_view pmu = attr.config >> 32 == 0 ? "" : features.pmu_name(attr.config >> 32);
  if (pmu.empty()) return meaning;
  return fmt::format("{}/{}/", pmu, meaning.empty() ? "config=" + alternate_hex(attr.config) : meaning);
}

std::string in_brackets(std::string_view meaning) {
  return meaning.empty() ? "" : fmt::format(" ({})", printable(meaning));
}

}  // namespace

void append_attr(std::string& out, const Attr& attr, const Features& features) {
  const auto text = [&](std::string_view name, uint64_t value, const std::string& spelled) {
    if (value != 0) append(out, ", {} = {}", name, spelled);
  };
  const auto decimal = [&](std::string_view name, auto value) { text(name, value, std::to_string(value)); };
  const auto hex = [&](std::string_view name, uint64_t value) { text(name, value, alternate_hex(value)); };

  append(out, ", type = {}{}", attr.type, in_brackets(type_meaning(attr, features)));
  decimal("size", attr.size);
  append(out, ", config = {}{}", alternate_hex(attr.config), in_brackets(config_meaning(attr, features)));
  decimal("{ sample_period, sample_freq }", attr.sample_period);
  text("sample_type", attr.sample_type, sample_type_names(attr));
  text("read_format", attr.read_format, bit_names(attr.read_format, kReadFormats));
  for (size_t bit = 0; bit < kFlags.size(); bit++) {
    if (kFlags[bit].empty()) continue;
    decimal(kFlags[bit], kFlags[bit] == "precise_ip" ? attr.precise_ip : (attr.flags >> bit) & 1);
  }
  decimal("{ wakeup_events, wakeup_watermark }", attr.wakeup_events);
  decimal("bp_type", attr.bp_type);
  hex("{ bp_addr, config1 }", attr.config1);
  hex("{ bp_len, config2 }", attr.config2);
  text("branch_sample_type", attr.branch_sample_type, bit_names(attr.branch_sample_type, kBranchSampleTypes));
  hex("sample_regs_user", attr.sample_regs_user);
  decimal("sample_stack_user", attr.sample_stack_user);
  decimal("clockid", attr.clockid);
  hex("sample_regs_intr", attr.sample_regs_intr);
  decimal("aux_watermark", attr.aux_watermark);
  decimal("sample_max_stack", attr.sample_max_stack);
  decimal("aux_sample_size", attr.aux_sample_size);
  decimal("sig_data", attr.sig_data);
  decimal("aux_start_paused", attr.aux_start_paused);
  decimal("aux_pause", attr.aux_pause);
  decimal("aux_resume", attr.aux_resume);
}

}  // namespace ptscript::print
