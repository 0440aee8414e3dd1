// What a recording says of the machine and of the run: the sections after the data or, in a pipe, the
// records that stand in for them. Text is as recorded, not yet `printable`.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_reader.h"
#include "recording/attr.h"
#include "recording/bpf_program.h"
#include "recording/ranges.h"
#include "recording/tracing_data.h"

namespace ptscript::recording {

enum class Feature : uint8_t {
  kTracingData = 1,
  kBuildId,
  kHostname,
  kOsRelease,
  kVersion,
  kArch,
  kNrCpus,
  kCpuDesc,
  kCpuid,
  kTotalMem,
  kCmdline,
  kEventDesc,
  kCpuTopology,
  kNumaTopology,
  kBranchStack,
  kPmuMappings,
  kGroupDesc,
  kAuxtrace,
  kStat,
  kCache,
  kSampleTime,
  kMemTopology,
  kClockid,
  kDirFormat,
  kBpfProgInfo,
  kBpfBtf,
  kCompressed,
  kCpuPmuCaps,
  kClockData,
  kHybridTopology,
  kPmuCaps,
  kCpuDomainInfo,
  kEMachine,
  kClnSize,
  kEnd,  // and all that a newer perf has added
};

struct BuildIdEntry {
  std::string path;
  std::vector<uint8_t> id;  // before perf 5.11 always 20 bytes: a shorter id is padded with zeros
  int32_t pid = -1;
  CpuMode cpu_mode = CpuMode::kUnknown;
};

struct EventDescription {
  Attr attr;
  std::string name;
  std::vector<uint64_t> ids;
};

struct CpuTopology {
  struct Cpu {
    int32_t core = 0, die = 0, socket = 0;
  };
  std::vector<std::string> sibling_sockets, sibling_dies, sibling_threads;  // lists such as "0-3,8"
  std::vector<Cpu> cpus;
};

struct NumaNode {
  uint32_t node = 0;
  uint64_t total_kb = 0, free_kb = 0;
  std::string cpus;
};

struct PmuMapping {
  uint32_t type = 0;
  std::string name;
};

struct Group {
  std::string name;  // empty if it has none
  uint32_t leader = 0, members = 0;
};

struct Cache {
  uint32_t level = 0, line_size = 0, sets = 0, ways = 0;
  std::string type, size, cpus;
};

struct TimeRange {
  uint64_t first = 0, last = 0;
};

struct MemoryNode {
  uint64_t node = 0;
  Ranges blocks;
};

struct Compression {
  uint32_t version = 0, type = 0, level = 0, ratio = 0, mmap_size = 0;
};

struct PmuCapabilities {
  std::string pmu;
  std::vector<std::pair<std::string, std::string>> values;

  std::optional<std::string_view> find(std::string_view name) const;
};

// One moment on both the wall clock and the recording's clock.
struct ClockData {
  uint32_t clockid = 0;
  uint64_t wall_clock_ns = 0, clock_ns = 0;
};

struct HybridNode {
  std::string pmu, cpus;
};

struct SchedulerDomains {
  struct Domain {
    std::string name, cpu_mask, cpu_list;
  };
  uint32_t version = 0, max_domains = 0;
  std::map<uint32_t, std::map<uint32_t, Domain>> of_cpu;
};

enum class Family : uint8_t { kX86, kArm, kAarch64, kOther };

struct Features {
  std::bitset<256> present;
  bool has(Feature feature) const { return present[static_cast<size_t>(feature)]; }

  TracingData tracing_data;
  std::map<uint64_t, std::string> tracepoint_names;  // "system:name" by id, from the tracing data
  std::vector<BuildIdEntry> build_ids;
  std::string hostname, os_release, perf_version, arch, cpu_description, cpuid;
  uint32_t cpus_available = 0, cpus_online = 0;
  uint64_t total_memory_kb = 0;
  std::vector<std::string> command_line;
  std::vector<EventDescription> event_descriptions;
  CpuTopology cpu_topology;
  std::vector<NumaNode> numa_nodes;
  std::vector<PmuMapping> pmu_mappings;
  std::vector<Group> groups;
  std::vector<Cache> caches;
  std::optional<TimeRange> sample_time;
  uint64_t memory_block_size = 0;
  std::vector<MemoryNode> memory_nodes;
  uint64_t clock_resolution_ns = 0;
  uint64_t directory_version = 0;
  std::map<uint32_t, BpfProgram> bpf_programs;       // by id
  std::map<uint32_t, std::vector<uint8_t>> bpf_btf;  // by id
  Compression compression;
  PmuCapabilities cpu_capabilities{"cpu"};
  std::optional<ClockData> clock_data;
  std::vector<HybridNode> hybrid_nodes;
  std::vector<PmuCapabilities> pmu_capabilities;
  SchedulerDomains scheduler_domains;
  uint32_t e_machine = 0, e_flags = 0;
  uint32_t cache_line_size = 0;

  // A number among the capabilities of the CPU's PMU, or of the first PMU that has it; otherwise 0.
  uint64_t capability(std::string_view name) const;
  // Empty if it has none.
  Bytes btf_of(const BpfProgram& program) const;
  // Of the recording machine's processor.
  Family family() const;
  // The recording machine's name for an attribute's type; empty if it is not known.
  std::string_view pmu_name(uint32_t type) const;
};

// perf's name for a feature, such as "CPU_TOPOLOGY".
std::string_view name_of(Feature feature);

// Fills in the members that `feature` stands for. Throws an Error if the bytes are damaged.
void read_feature(Feature feature, ByteReader reader, Features& features);

}  // namespace ptscript::recording
