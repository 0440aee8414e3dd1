#include "recording/features.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "recording/limits.h"
#include "recording/record.h"

namespace ptscript::recording {
namespace {

std::string read_string(ByteReader& reader) { return std::string(reader.text(reader.u32())); }

// Nothing is reserved for `count` items: a false count runs into the end of the section.
template <class ReadItem>
auto read_items(ByteReader& reader, uint64_t count, ReadItem read_item) {
  std::vector<decltype(read_item(reader))> items;
  for (; count > 0; count--) items.push_back(read_item(reader));
  return items;
}

template <class ReadItem>
auto read_list(ByteReader& reader, ReadItem read_item) {
  return read_items(reader, reader.u32(), read_item);
}

std::vector<uint8_t> read_blob(ByteReader& reader, uint64_t size) {
  const Bytes bytes = reader.bytes(size);
  return {bytes.begin(), bytes.end()};
}

void expect_version_1(uint64_t version) {
  if (version != 1) fail("its version, {}, is not known", version);
}

// Some versions of perf leave the section empty when they find no text for it.
template <std::string Features::* member>
void read_text(ByteReader& reader, Features& features) {
  if (!reader.at_end()) features.*member = read_string(reader);
}

template <auto member>
void read_number(ByteReader& reader, Features& features) {
  features.*member = reader.read<std::remove_reference_t<decltype(features.*member)>>();
}

void read_nothing(ByteReader& /*reader*/, Features& /*features*/) {}

void read_tracepoints(ByteReader& reader, Features& features) {
  read_tracing_data(reader, features.tracing_data);
  // As in perf, a name has at most 127 bytes.
  for (const auto& [id, format] : features.tracing_data.formats)
    features.tracepoint_names[id] = (format.system + ":" + format.name).substr(0, 127);
}

void read_build_ids(ByteReader& reader, Features& features) {
  while (!reader.at_end()) {
    reader.skip(4);
    const uint16_t bits = reader.u16();
    ByteReader body = reader.part(reader.u16() - kRecordHeaderSize);
    const BuildIdRecord entry = read_build_id(body, bits);
    features.build_ids.push_back({std::string(entry.path),
                                  {entry.id.begin(), entry.id.end()},
                                  entry.pid,
                                  static_cast<CpuMode>(bits & misc::kCpuModeMask)});
  }
}

void read_cpu_counts(ByteReader& reader, Features& features) {
  features.cpus_available = reader.u32();
  features.cpus_online = reader.u32();
  check_limit(std::max(features.cpus_available, features.cpus_online), kMaxCpus, "CPUs");
}

void read_command_line(ByteReader& reader, Features& features) {
  features.command_line = read_list(reader, read_string);
}

void read_event_descriptions(ByteReader& reader, Features& features) {
  const uint32_t count = reader.u32();
  const uint32_t attr_size = reader.u32();
  features.event_descriptions = read_items(reader, count, [&](ByteReader& item) {
    ByteReader attr = item.part(attr_size);
    const uint32_t ids = item.u32();
    return EventDescription{read_attr(attr), read_string(item),
                            read_items(item, ids, [](ByteReader& id) { return id.u64(); })};
  });
}

// The section has grown twice: by core and socket numbers, then by dies.
void read_cpu_topology(ByteReader& reader, Features& features) {
  CpuTopology& topology = features.cpu_topology;
  topology = {.sibling_sockets = read_list(reader, read_string),
              .sibling_threads = read_list(reader, read_string)};
  if (reader.remaining() < 8) return;
  topology.cpus = read_items(reader, features.cpus_available, [](ByteReader& item) {
    return CpuTopology::Cpu{.core = item.i32(), .socket = item.i32()};
  });
  if (reader.remaining() < 8) return;
  topology.sibling_dies = read_list(reader, read_string);
  for (CpuTopology::Cpu& cpu : topology.cpus) cpu.die = reader.i32();
}

void read_numa_nodes(ByteReader& reader, Features& features) {
  features.numa_nodes = read_list(reader, [](ByteReader& item) {
    return NumaNode{item.u32(), item.u64(), item.u64(), read_string(item)};
  });
}

void read_pmu_mappings(ByteReader& reader, Features& features) {
  features.pmu_mappings =
      read_list(reader, [](ByteReader& item) { return PmuMapping{item.u32(), read_string(item)}; });
}

void read_groups(ByteReader& reader, Features& features) {
  features.groups = read_list(reader, [](ByteReader& item) {
    Group group{read_string(item), item.u32(), item.u32()};
    if (group.name == "{anon_group}") group.name.clear();
    return group;
  });
}

void read_caches(ByteReader& reader, Features& features) {
  expect_version_1(reader.u32());
  features.caches = read_list(reader, [](ByteReader& item) {
    return Cache{item.u32(),        item.u32(),        item.u32(),       item.u32(),
                 read_string(item), read_string(item), read_string(item)};
  });
}

void read_sample_time(ByteReader& reader, Features& features) {
  features.sample_time = TimeRange{reader.u64(), reader.u64()};
}

void read_memory_nodes(ByteReader& reader, Features& features) {
  expect_version_1(reader.u64());
  features.memory_block_size = reader.u64();
  features.memory_nodes = read_items(reader, reader.u64(), [](ByteReader& item) {
    MemoryNode node{item.u64()};
    item.skip(8);  // the number of blocks, which the bitmap repeats
    const uint64_t blocks = item.u64();
    const Words bitmap(item, blocks / 64 + (blocks % 64 != 0 ? 1 : 0));
    for (uint64_t i = 0; i < blocks; i++) {
      if (((bitmap[i / 64] >> (i % 64)) & 1) != 0) node.blocks.add(static_cast<int64_t>(i));
    }
    return node;
  });
}

void read_bpf_programs(ByteReader& reader, Features& features) {
  for (BpfProgram& program : read_list(reader, read_bpf_program)) {
    const uint32_t id = program.id;
    features.bpf_programs.try_emplace(id, std::move(program));
  }
}

void read_bpf_btf(ByteReader& reader, Features& features) {
  for (uint32_t count = reader.u32(); count > 0; count--) {
    const uint32_t id = reader.u32();
    features.bpf_btf.try_emplace(id, read_blob(reader, reader.u32()));
  }
}

void read_compression(ByteReader& reader, Features& features) {
  features.compression = {reader.u32(), reader.u32(), reader.u32(), reader.u32(), reader.u32()};
}

auto read_capabilities(ByteReader& reader) {
  return read_list(reader, [](ByteReader& item) { return std::pair{read_string(item), read_string(item)}; });
}

void read_cpu_capabilities(ByteReader& reader, Features& features) {
  features.cpu_capabilities.values = read_capabilities(reader);
}

void read_pmu_capabilities(ByteReader& reader, Features& features) {
  features.pmu_capabilities = read_list(reader, [](ByteReader& item) {
    auto values = read_capabilities(item);
    return PmuCapabilities{read_string(item), std::move(values)};
  });
}

void read_clock_data(ByteReader& reader, Features& features) {
  expect_version_1(reader.u32());
  features.clock_data = ClockData{reader.u32(), reader.u64(), reader.u64()};
}

void read_hybrid_nodes(ByteReader& reader, Features& features) {
  features.hybrid_nodes =
      read_list(reader, [](ByteReader& item) { return HybridNode{read_string(item), read_string(item)}; });
}

void read_scheduler_domains(ByteReader& reader, Features& features) {
  SchedulerDomains& domains = features.scheduler_domains;
  domains = {reader.u32(), reader.u32()};
  for (uint32_t i = 0; i < features.cpus_online; i++) {
    auto& of_cpu = domains.of_cpu[reader.u32()];
    for (uint32_t count = reader.u32(); count > 0; count--) {
      SchedulerDomains::Domain& domain = of_cpu[reader.u32()];
      if (domains.version >= 17) domain.name = read_string(reader);
      domain.cpu_mask = read_string(reader);
      domain.cpu_list = read_string(reader);
    }
  }
}

void read_machine(ByteReader& reader, Features& features) {
  features.e_machine = reader.u32();
  features.e_flags = reader.u32();
}

struct FeatureFormat {
  std::string_view name;
  void (*read)(ByteReader&, Features&);
};

// By number.
constexpr auto kFeatureFormats = std::to_array<FeatureFormat>({
    {"", read_nothing},
    {"TRACING_DATA", read_tracepoints},
    {"BUILD_ID", read_build_ids},
    {"HOSTNAME", read_text<&Features::hostname>},
    {"OSRELEASE", read_text<&Features::os_release>},
    {"VERSION", read_text<&Features::perf_version>},
    {"ARCH", read_text<&Features::arch>},
    {"NRCPUS", read_cpu_counts},
    {"CPUDESC", read_text<&Features::cpu_description>},
    {"CPUID", read_text<&Features::cpuid>},
    {"TOTAL_MEM", read_number<&Features::total_memory_kb>},
    {"CMDLINE", read_command_line},
    {"EVENT_DESC", read_event_descriptions},
    {"CPU_TOPOLOGY", read_cpu_topology},
    {"NUMA_TOPOLOGY", read_numa_nodes},
    {"BRANCH_STACK", read_nothing},
    {"PMU_MAPPINGS", read_pmu_mappings},
    {"GROUP_DESC", read_groups},
    {"AUXTRACE", read_nothing},  // an index of AUXTRACE records, which a pipe or a salvaged file lacks
    {"STAT", read_nothing},
    {"CACHE", read_caches},
    {"SAMPLE_TIME", read_sample_time},
    {"MEM_TOPOLOGY", read_memory_nodes},
    {"CLOCKID", read_number<&Features::clock_resolution_ns>},
    {"DIR_FORMAT", read_number<&Features::directory_version>},
    {"BPF_PROG_INFO", read_bpf_programs},
    {"BPF_BTF", read_bpf_btf},
    {"COMPRESSED", read_compression},
    {"CPU_PMU_CAPS", read_cpu_capabilities},
    {"CLOCK_DATA", read_clock_data},
    {"HYBRID_TOPOLOGY", read_hybrid_nodes},
    {"PMU_CAPS", read_pmu_capabilities},
    {"CPU_DOMAIN_INFO", read_scheduler_domains},
    {"E_MACHINE", read_machine},
    {"CLN_SIZE", read_number<&Features::cache_line_size>},
});
static_assert(kFeatureFormats.size() == static_cast<size_t>(Feature::kEnd));

}  // namespace

std::optional<std::string_view> PmuCapabilities::find(std::string_view name) const {
  for (const auto& [key, value] : values) {
    if (key == name) return value;
  }
  return std::nullopt;
}

uint64_t Features::capability(std::string_view name) const {
  std::string_view text = cpu_capabilities.find(name).value_or("");
  for (const PmuCapabilities& pmu : pmu_capabilities) {
    if (text.empty()) text = pmu.find(name).value_or("");
  }
  uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Bytes Features::btf_of(const BpfProgram& program) const {
  const auto found = bpf_btf.find(program.btf_id);
  return found != bpf_btf.end() ? found->second : Bytes();
}

Family Features::family() const {
  if (arch.starts_with("aarch64") || arch == "arm64") return Family::kAarch64;
  if (arch.starts_with("arm")) return Family::kArm;
  return arch.empty() || arch.starts_with("x86") || arch.ends_with("86") ? Family::kX86 : Family::kOther;
}

std::string_view Features::pmu_name(uint32_t type) const {
  const auto found = std::ranges::find(pmu_mappings, type, &PmuMapping::type);
  return found == pmu_mappings.end() ? std::string_view() : found->name;
}

std::string_view name_of(Feature feature) { return kFeatureFormats.at(static_cast<size_t>(feature)).name; }

void read_feature(Feature feature, ByteReader reader, Features& features) {
  kFeatureFormats.at(static_cast<size_t>(feature)).read(reader, features);
  features.present.set(static_cast<size_t>(feature));
}

}  // namespace ptscript::recording
