// The binary interface of perf's dlfilters, as perf-dlfilter(1) lays it out. Structures only ever grow at
// the end, and begin with their size.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ptscript::samples::abi {

// perf_branch_entry.
struct Branch {
  uint64_t from;
  uint64_t to;
  uint64_t flags;
};

// perf_event_attr, as 64-bit words.
using Attr = std::array<uint64_t, 18>;

struct Sample {
  uint32_t size = sizeof(Sample);
  uint16_t instruction_latency = 0;
  uint16_t pipeline_cycles = 0;
  uint64_t ip = 0;
  int32_t pid = 0;
  int32_t tid = 0;
  uint64_t time = 0;
  uint64_t addr = 0;
  uint64_t id = 0;
  uint64_t stream_id = 0;
  uint64_t period = 0;
  uint64_t weight = 0;
  uint64_t transaction = 0;
  uint64_t instructions = 0;
  uint64_t cycles = 0;
  int32_t cpu = 0;
  uint32_t flags = 0;
  uint64_t data_src = 0;
  uint64_t phys_addr = 0;
  uint64_t data_page_size = 0;
  uint64_t code_page_size = 0;
  uint64_t cgroup = 0;
  uint8_t cpu_mode = 0;
  bool addr_is_code = false;
  uint16_t misc = 0;
  uint32_t raw_size = 0;
  const void* raw = nullptr;
  uint64_t branch_count = 0;
  const Branch* branches = nullptr;
  uint64_t callchain_size = 0;
  const uint64_t* callchain = nullptr;
  const char* event = nullptr;
  int32_t machine_pid = 0;
  int32_t vcpu = 0;
};

// perf_dlfilter_al.
struct Location {
  uint32_t size = sizeof(Location);
  uint32_t symbol_offset = 0;
  const char* symbol = nullptr;
  uint64_t offset = 0;
  uint64_t symbol_start = 0;
  uint64_t symbol_end = 0;
  const char* dso = nullptr;
  uint8_t binding = 0;
  bool is_64_bit = false;
  bool in_kernel = false;
  uint32_t build_id_size = 0;
  const uint8_t* build_id = nullptr;
  bool filtered = false;  // this and the next are for resolve_ip alone
  const char* comm = nullptr;
  void* reserved = nullptr;
};

// The start of the filter's variable perf_dlfilter_fns.
struct Callbacks {
  const Location* (*resolve_ip)(void* context);
  const Location* (*resolve_addr)(void* context);
  char** (*args)(void* context, int* count);
  int32_t (*resolve_address)(void* context, uint64_t address, Location* location);
  const uint8_t* (*insn)(void* context, uint32_t* size);
  const char* (*srcline)(void* context, uint32_t* line);
  Attr* (*attr)(void* context);
  int32_t (*object_code)(void* context, uint64_t address, void* into, uint32_t size);
  void (*al_cleanup)(void* context, Location* location);
};

// What a filter may export.
using Start = int(void** data, void* context);
using Stop = int(void* data, void* context);
using Filter = int(void* data, const Sample* sample, void* context);
using Describe = const char*(const char** at_length);

static_assert(sizeof(void*) != 8 || (sizeof(Sample) == 208 && sizeof(Location) == 88));

}  // namespace ptscript::samples::abi
