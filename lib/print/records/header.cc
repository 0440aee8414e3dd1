#include "print/records/header.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/messages.h"
#include "base/seconds.h"
#include "print/records/attr_text.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

using recording::Feature;
using recording::Features;
using recording::Recording;

std::string local_time(time_t seconds, bool as_ctime) {
  std::tm parts{};
  if (localtime_r(&seconds, &parts) == nullptr) return "<error>";
  std::array<char, 64> text{};
  std::strftime(text.data(), text.size(), as_ctime ? "%a %b %e %T %Y" : "%F %T", &parts);
  return text.data();
}

std::string in_microseconds(uint64_t ns) {
  return fmt::format("{}.{:06}", ns / kSecond, ns % kSecond / 1000);
}

void append_line(std::string& out, std::string_view label, std::string_view text) {
  append(out, "# {} : {}\n", label, printable(text));
}

void append_command_line(std::string& out, const Features& features) {
  out += "# cmdline : ";
  for (const std::string& argument : features.command_line) {
    for (const char letter : printable(argument)) {
      if (letter == '\'') out += '\\';
      out += letter;
    }
    out += ' ';
  }
  out += '\n';
}

void append_events(std::string& out, const Features& features) {
  if (features.event_descriptions.empty()) out += "# event desc: not available or unable to read\n";
  for (const recording::EventDescription& event : features.event_descriptions) {
    append(out, "# event : name = {}, ", printable(event.name));
    for (size_t i = 0; i < event.ids.size(); i++)
      append(out, "{} {}", i == 0 ? ", id = {" : ",", event.ids[i]);
    if (!event.ids.empty()) out += " }";
    append_attr(out, event.attr, features);
    out += '\n';
  }
}

void append_cpu_topology(std::string& out, const recording::CpuTopology& topology) {
  for (const std::string& cpus : topology.sibling_sockets) append_line(out, "sibling sockets", cpus);
  for (const std::string& cpus : topology.sibling_dies) append_line(out, "sibling dies   ", cpus);
  for (const std::string& cpus : topology.sibling_threads) append_line(out, "sibling threads", cpus);
  if (topology.cpus.empty()) out += "# Core ID and Socket ID information is not available\n";
  for (size_t number = 0; number < topology.cpus.size(); number++) {
    const recording::CpuTopology::Cpu& cpu = topology.cpus[number];
    append(out, "# CPU {}: Core ID {}, ", number, cpu.core);
    if (!topology.sibling_dies.empty()) append(out, "Die ID {}, ", cpu.die);
    append(out, "Socket ID {}\n", cpu.socket);
  }
}

void append_numa_nodes(std::string& out, const Features& features) {
  for (const recording::NumaNode& node : features.numa_nodes) {
    append(out, "# node{} meminfo  : total = {} kB, free = {} kB\n", node.node, node.total_kb, node.free_kb);
    // A node of memory alone has no CPUs, which perf spells as "any".
    append_line(out, fmt::format("node{} cpu list", node.node), node.cpus.empty() ? "-1" : node.cpus);
  }
}

void append_pmu_mappings(std::string& out, const Features& features) {
  out += features.pmu_mappings.empty() ? "# pmu mappings: not available" : "# pmu mappings: ";
  std::string_view separator;
  for (const recording::PmuMapping& pmu : features.pmu_mappings) {
    append(out, "{}{} = {}", std::exchange(separator, ", "), printable(pmu.name), pmu.type);
  }
  out += '\n';
}

void append_groups(std::string& out, const Recording& recording) {
  const recording::Events& events = recording.events();
  size_t index = 0;
  for (const recording::Group& group : recording.features().groups) {
    if (group.members < 2 || group.leader < index || group.leader >= events.size()) continue;
    append(out, "# group: {}", printable(group.name));
    for (index = group.leader; index < events.size() && events[index].leader == group.leader; index++) {
      append(out, "{}{}", index == group.leader ? '{' : ',', printable(events[index].name));
    }
    out += "}\n";
  }
}

void append_caches(std::string& out, const Features& features) {
  out += "# CPU cache info:\n";
  for (const recording::Cache& cache : features.caches) {
    append(out, "#  L{} {:<15} {:>8} [{}]\n", cache.level, printable(cache.type), printable(cache.size),
           printable(cache.cpus));
  }
}

void append_sample_time(std::string& out, recording::TimeRange range) {
  append_line(out, "time of first sample", in_microseconds(range.first));
  append_line(out, "time of last sample", in_microseconds(range.last));
  append(out, "# sample duration : {:10.3f} ms\n", static_cast<double>(range.last - range.first) / 1e6);
}

void append_memory_nodes(std::string& out, const Features& features) {
  append(out, "# memory nodes (nr {}, block size {:#x}):\n", features.memory_nodes.size(),
         features.memory_block_size);
  for (const recording::MemoryNode& node : features.memory_nodes) {
    // perf cuts the list off at 99 bytes.
    append(out, "#  {:3} [{}]: {:.99}\n", node.node,
           size_with_unit(features.memory_block_size * node.blocks.count()), number_ranges(node.blocks));
  }
}

void append_bpf_programs(std::string& out, const Features& features) {
  if (features.bpf_programs.empty()) out += "# bpf_prog_info empty\n";
  for (const auto& [id, program] : features.bpf_programs) {
    const std::vector<std::string> names = recording::function_names(program, features.btf_of(program));
    append(out, "# bpf_prog_info {}:{}", id, names.size() == 1 ? "" : "\n");
    for (size_t i = 0; i < names.size(); i++) {
      if (names.size() > 1) append(out, "# \tsub_prog {}:", i);
      append(out, " {} addr {:#x} size {}\n", printable(names[i]), program.functions[i].address,
             program.functions[i].size);
    }
  }
}

void append_bpf_btf(std::string& out, const Features& features) {
  if (features.bpf_btf.empty()) out += "# btf info empty\n";
  for (const auto& [id, btf] : features.bpf_btf) append(out, "# btf info of id {}\n", id);
}

void append_capabilities(std::string& out, const recording::PmuCapabilities& pmu) {
  append(out, "# {} pmu capabilities: {}", printable(pmu.pmu), pmu.values.empty() ? "not available" : "");
  std::string_view separator;
  for (const auto& [name, value] : pmu.values) {
    append(out, "{}{}={}", std::exchange(separator, ", "), printable(name), printable(value));
  }
  out += '\n';
}

void append_pmu_capabilities(std::string& out, const Features& features) {
  for (const recording::PmuCapabilities& pmu : features.pmu_capabilities) append_capabilities(out, pmu);
  const bool has_ibs = std::ranges::count(features.pmu_mappings, "ibs_op", &recording::PmuMapping::name) > 0;
  if (has_ibs && features.cpu_capabilities.find("max_precise") == "0") {
    out +=
        "# AMD systems uses ibs_op// PMU for some precise events, e.g.: cycles:p, see the 'perf list' man "
        "page "
        "for further details.\n";
  }
}

void append_clock_data(std::string& out, const recording::ClockData& clock) {
  constexpr auto kClocks = std::to_array<std::string_view>(
      {"realtime", "monotonic", "", "", "monotonic_raw", "", "", "boottime", "", "", "", "tai"});
  std::string_view name = name_at(kClocks, clock.clockid);
  if (name.empty()) name = "(not found)";
  append(out, "# clockid: {} ({})\n", name, clock.clockid);
  append(out, "# reference time: {}.{:06} = {} (TOD) = {}.{:09} ({})\n",
         local_time(static_cast<time_t>(clock.wall_clock_ns / kSecond), false),
         clock.wall_clock_ns % kSecond / 1000, in_microseconds(clock.wall_clock_ns), clock.clock_ns / kSecond,
         clock.clock_ns % kSecond, name);
}

void append_hybrid_nodes(std::string& out, const Features& features) {
  out += "# hybrid cpu system:\n";
  for (const recording::HybridNode& node : features.hybrid_nodes) {
    append_line(out, printable(node.pmu) + " cpu list", node.cpus);
  }
}

void append_scheduler_domains(std::string& out, const recording::SchedulerDomains& all) {
  append(out, "# schedstat version\t: {}\n# Maximum sched domains\t: {}\n", all.version, all.max_domains);
  for (const auto& [cpu, domains] : all.of_cpu) {
    append(out, "# cpu\t\t: {}\n# nr_domains\t: {}\n", cpu, domains.size());
    for (const auto& [number, domain] : domains) {
      append(out, "# Domain\t\t: {}\n", number);
      if (all.version >= 17) append_line(out, "Domain name     ", domain.name);
      append_line(out, "Domain cpu map  ", domain.cpu_mask);
      append_line(out, "Domain cpu list ", domain.cpu_list);
    }
  }
}

void append_listed_feature(std::string& out, const Recording& recording, Feature feature, bool full) {
  using enum Feature;
  constexpr std::array kLong{kCpuTopology, kNumaTopology,   kCache,
                             kMemTopology, kHybridTopology, kCpuDomainInfo};
  if (full || !std::ranges::contains(kLong, feature)) {
    append_feature(out, recording, feature);
  } else {
    append(out, "# {} info available, use -I to display\n", name_of(feature));
  }
}

void append_frame(std::string& out, const Recording& recording, bool full) {
  const recording::FileHeader& header = recording.header();
  struct stat status{};
  fstat(recording.files().front().file.descriptor(), &status);
  out += "# ========\n";
  append_line(out, "captured on   ", local_time(status.st_mtime, true));
  append(out, "# header version : {}\n# data offset    : {}\n# data size      : {}\n# feat offset    : {}\n",
         header.version, header.data_offset, header.data_size, header.data_offset + header.data_size);
  if (!header.is_pipe) {
    std::string missing;
    for (uint8_t number = 1; number < static_cast<uint8_t>(Feature::kEnd); number++) {
      const auto feature = static_cast<Feature>(number);
      if (recording.features().has(feature)) {
        append_listed_feature(out, recording, feature, full);
      } else {
        append(missing, "{} ", name_of(feature));
      }
    }
    append(out, "# missing features: {}\n", missing);
  }
  out += "# ========\n#\n";
}

// perf prints the features of a pipe as their records come, which is before any of the kernel's.
void append_piped_features(std::string& out, const Recording& recording, bool full) {
  recording::Cursor cursor = recording.records({.order = recording::Order::kFile});
  for (const auto* record = cursor.next(); record != nullptr && !is_from_kernel(record->type);
       record = cursor.next()) {
    const auto* body = record->as<recording::FeatureRecord>();
    const std::optional<Feature> feature =
        body != nullptr ? feature_in(*body, recording.features()) : std::nullopt;
    if (feature) append_listed_feature(out, recording, *feature, full);
  }
}

}  // namespace

void append_feature(std::string& out, const Recording& recording, Feature feature) {
  const Features& features = recording.features();
  switch (feature) {
    using enum Feature;
    case kHostname:
      return append_line(out, "hostname", features.hostname);
    case kOsRelease:
      return append_line(out, "os release", features.os_release);
    case kVersion:
      return append_line(out, "perf version", features.perf_version);
    case kArch:
      return append_line(out, "arch", features.arch);
    case kNrCpus:
      return append(out, "# nrcpus online : {}\n# nrcpus avail : {}\n", features.cpus_online,
                    features.cpus_available);
    case kCpuDesc:
      return append_line(out, "cpudesc", features.cpu_description);
    case kCpuid:
      return append_line(out, "cpuid", features.cpuid);
    case kTotalMem:
      return append(out, "# total memory : {} kB\n", features.total_memory_kb);
    case kCmdline:
      return append_command_line(out, features);
    case kEventDesc:
      return append_events(out, features);
    case kCpuTopology:
      return append_cpu_topology(out, features.cpu_topology);
    case kNumaTopology:
      return append_numa_nodes(out, features);
    case kBranchStack:
      return append(out, "# contains samples with branch stack\n");
    case kPmuMappings:
      return append_pmu_mappings(out, features);
    case kGroupDesc:
      return append_groups(out, recording);
    case kAuxtrace:
      return append(out, "# contains AUX area data (e.g. instruction trace)\n");
    case kStat:
      return append(out, "# contains stat data\n");
    case kCache:
      return append_caches(out, features);
    case kSampleTime:
      return append_sample_time(out, features.sample_time.value_or(recording::TimeRange()));
    case kMemTopology:
      return append_memory_nodes(out, features);
    case kClockid:
      return append(out, "# clockid frequency: {} MHz\n", features.clock_resolution_ns * 1000);
    case kDirFormat:
      return append(out, "# directory data version : {}\n", features.directory_version);
    case kBpfProgInfo:
      return append_bpf_programs(out, features);
    case kBpfBtf:
      return append_bpf_btf(out, features);
    case kCompressed:
      return append(out, "# compressed : {}, level = {}, ratio = {}\n",
                    features.compression.type == 1 ? "Zstd" : "Unknown", features.compression.level,
                    features.compression.ratio);
    case kCpuPmuCaps:
      return append_capabilities(out, features.cpu_capabilities);
    case kClockData:
      return append_clock_data(out, features.clock_data.value_or(recording::ClockData()));
    case kHybridTopology:
      return append_hybrid_nodes(out, features);
    case kPmuCaps:
      return append_pmu_capabilities(out, features);
    case kCpuDomainInfo:
      return append_scheduler_domains(out, features.scheduler_domains);
    case kEMachine:
      return append(out, "# e_machine : {}\n#   e_flags : {}\n", features.e_machine, features.e_flags);
    case kClnSize:
      return append(out, "# cacheline size: {}\n", features.cache_line_size);
    case kTracingData:
    case kBuildId:
    case kEnd:
      return;
  }
}

std::optional<Feature> feature_in(const recording::FeatureRecord& record, const Features& features) {
  if (record.data.empty() || record.feature >= features.present.size() || !features.present[record.feature]) {
    return std::nullopt;
  }
  return static_cast<Feature>(record.feature);
}

void append_header(std::string& out, const Recording& recording, HeaderOptions options) {
  if (options.header || options.header_only) append_frame(out, recording, options.full);
  if (recording.header().is_pipe && !options.header_only && (options.header || options.full)) {
    append_piped_features(out, recording, options.full);
  }
}

}  // namespace ptscript::print
