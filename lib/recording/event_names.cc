#include "recording/event_names.h"

#include <array>
#include <string_view>

namespace ptscript::recording {
namespace {

constexpr auto kHardwareNames = std::to_array<std::string_view>(
    {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses", "bus-cycles",
     "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"});
constexpr auto kSoftwareNames = std::to_array<std::string_view>(
    {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations", "minor-faults",
     "major-faults", "alignment-faults", "emulation-faults", "dummy"});

std::string cache_event_name(uint64_t config) {
  struct CacheKind {
    std::string_view name;
    unsigned operations;  // a bit for each of kOperations that it has
  };
  struct Operation {
    std::string_view singular, plural;
  };
  constexpr auto kCaches = std::to_array<CacheKind>(
      {{"L1-dcache", 7}, {"L1-icache", 5}, {"LLC", 7}, {"dTLB", 7}, {"iTLB", 1}, {"branch", 1}, {"node", 7}});
  constexpr auto kOperations =
      std::to_array<Operation>({{"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}});

  const uint8_t cache = config;
  const uint8_t operation = config >> 8;
  const uint8_t result = config >> 16;
  if (cache >= kCaches.size()) return "unknown-ext-hardware-cache-type";
  if (operation >= kOperations.size()) return "unknown-ext-hardware-cache-op";
  if (result > 1) return "unknown-ext-hardware-cache-result";
  if (((kCaches[cache].operations >> operation) & 1) == 0) return "invalid-cache";
  if (result == 0) return fmt::format("{}-{}", kCaches[cache].name, kOperations[operation].plural);
  return fmt::format("{}-{}-misses", kCaches[cache].name, kOperations[operation].singular);
}

std::string modifiers(const Attr& attr) {
  using enum AttrFlag;
  std::string letters;
  if (attr.has(kExcludeKernel) || attr.has(kExcludeUser) || attr.has(kExcludeHv)) {
    if (!attr.has(kExcludeKernel)) letters += 'k';
    if (!attr.has(kExcludeUser)) letters += 'u';
    if (!attr.has(kExcludeHv)) letters += 'h';
  }
  letters.append(attr.precise_ip, 'p');
  if (attr.has(kExcludeHost) != attr.has(kExcludeGuest)) letters += attr.has(kExcludeHost) ? 'G' : 'H';
  return letters.empty() ? letters : ":" + letters;
}

}  // namespace

std::string name_from(const Attr& attr, const Features& features) {
  switch (attr.type) {
    case event_type::kHardware: {
      // On a hybrid CPU, the upper half says which kind of core counts.
      const uint32_t event = attr.config;
      const uint32_t pmu = attr.config >> 32;
      const std::string name(event < kHardwareNames.size() ? kHardwareNames[event] : "unknown-hardware");
      if (pmu == 0) return name + modifiers(attr);
      const std::string_view pmu_name = features.pmu_name(pmu);
      return fmt::format("{}/{}/{}", pmu_name.empty() ? "cpu" : pmu_name, name, modifiers(attr));
    }
    case event_type::kSoftware:
      return std::string(attr.config < kSoftwareNames.size() ? kSoftwareNames[attr.config]
                                                             : "unknown-software") +
             modifiers(attr);
    case event_type::kTracepoint:
      if (features.tracepoint_names.contains(attr.config)) return features.tracepoint_names.at(attr.config);
      return fmt::format("unknown tracepoint id={:#x}", attr.config);
    case event_type::kHardwareCache:
      return cache_event_name(attr.config) + modifiers(attr);
    case event_type::kRaw:
      return fmt::format("raw {:#x}{}", attr.config, modifiers(attr));
    case event_type::kBreakpoint:
      return fmt::format("mem:{:#x}:{}{}{}{}", attr.config1, (attr.bp_type & 1) != 0 ? "r" : "",
                         (attr.bp_type & 2) != 0 ? "w" : "", (attr.bp_type & 4) != 0 ? "x" : "",
                         modifiers(attr));
    default:
      return fmt::format("unknown event PMU={} config={}", attr.type,
                         attr.config == 0 ? "0" : fmt::format("{:#x}", attr.config));
  }
}

void name_events(const Features& features, size_t describable, Events& events) {
  for (size_t index = 0; index < events.size(); index++) {
    Event& event = events[index];
    if (!event.name.empty()) continue;
    const bool is_described = index < std::min(describable, features.event_descriptions.size());
    event.name = is_described ? features.event_descriptions[index].name : name_from(event.attr, features);
  }
}

}  // namespace ptscript::recording
