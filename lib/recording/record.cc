// The table of record types, and the layout of each. A braced list is evaluated from left to right, so
// each one below reads its fields in the order of the file.
#include "recording/record.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "recording/limits.h"

namespace ptscript::recording {
namespace {

constexpr size_t kBuildIdRoom = 20;

bool has(const Record& record, uint16_t bit) { return (record.misc & bit) != 0; }

std::string_view read_rest(ByteReader& reader) { return reader.text(reader.remaining()); }

void check_cpu(int32_t cpu) {
  if (cpu < -1 || cpu >= int32_t{kMaxCpus}) fail("its CPU, {}, is past the limit of {} CPUs", cpu, kMaxCpus);
}

Mmap read_mmap(ByteReader& reader, const Record& record) {
  Mmap mmap{reader.i32(), reader.i32(), reader.u64(), reader.u64(), reader.u64()};
  if (record.type == RecordType::kMmap) {
    mmap.prot = has(record, misc::kMmapData) ? PROT_READ : PROT_READ | PROT_EXEC;
  } else {
    ByteReader identity = reader.part(24);
    if (has(record, misc::kMmapBuildId)) {
      const size_t size = identity.u8();
      identity.skip(3);
      mmap.build_id = identity.bytes(std::min(size, kBuildIdRoom));
    } else {
      mmap.major = identity.u32();
      mmap.minor = identity.u32();
      mmap.inode = identity.u64();
      mmap.generation = identity.u64();
    }
    mmap.prot = reader.u32();
    mmap.flags = reader.u32();
  }
  mmap.path = read_rest(reader);
  return mmap;
}

Lost read_lost(ByteReader& reader) { return {reader.u64(), reader.u64()}; }

Comm read_comm(ByteReader& reader, const Record& record) {
  return {reader.i32(), reader.i32(), read_rest(reader), has(record, misc::kCommExec)};
}

template <class ForkOrExit>
ForkOrExit read_task(ByteReader& reader) {
  return {{reader.i32(), reader.i32(), reader.i32(), reader.i32(), reader.u64()}};
}

Throttle read_throttle(ByteReader& reader) { return {reader.u64(), reader.u64(), reader.u64()}; }

Read read_counters(ByteReader& reader, const Record& record) {
  return {reader.i32(), reader.i32(), read_values(reader, record.event->attr.read_format)};
}

Aux read_aux(ByteReader& reader) { return {reader.u64(), reader.u64(), reader.u64()}; }

ItraceStart read_itrace_start(ByteReader& reader) { return {reader.i32(), reader.i32()}; }

LostSamples read_lost_samples(ByteReader& reader) { return {reader.u64()}; }

Switch read_switch(ByteReader& reader, const Record& record) {
  const bool out = has(record, misc::kSwitchOut);
  const bool preempted = has(record, misc::kSwitchOutPreempt);
  if (record.type == RecordType::kSwitch) return {out, preempted};
  return {out, preempted, true, reader.i32(), reader.i32()};
}

Namespaces read_namespaces(ByteReader& reader) {
  return {reader.i32(), reader.i32(), Words(reader, reader.u64(), 2)};
}

Ksymbol read_ksymbol(ByteReader& reader) {
  return {reader.u64(), reader.u32(), reader.u16(), reader.u16(), read_rest(reader)};
}

BpfEvent read_bpf_event(ByteReader& reader) {
  return {reader.u16(), reader.u16(), reader.u32(), reader.bytes(8)};
}

Cgroup read_cgroup(ByteReader& reader) { return {reader.u64(), read_rest(reader)}; }

TextPoke read_text_poke(ByteReader& reader) {
  const uint64_t address = reader.u64();
  const uint16_t old_size = reader.u16();
  const uint16_t new_size = reader.u16();
  return {address, reader.bytes(old_size), reader.bytes(new_size)};
}

AuxOutputHwId read_hw_id(ByteReader& reader) { return {reader.u64()}; }

DeferredCallchain read_deferred_callchain(ByteReader& reader) {
  return {reader.u64(), Words(reader, reader.u64())};
}

AttrRecord read_attr_record(ByteReader& reader) {
  return {read_attr(reader), Words(reader, reader.remaining() / 8)};
}

EventTypeName read_event_type(ByteReader& reader) { return {reader.u64(), read_rest(reader)}; }

BuildIdRecord read_build_id_record(ByteReader& reader, const Record& record) {
  return read_build_id(reader, record.misc);
}

IdIndex read_id_index(ByteReader& reader) {
  IdIndex index;
  for (uint64_t count = reader.u64(); count > 0; count--) {
    index.entries.push_back({reader.u64(), reader.u64(), reader.read<int64_t>(), reader.read<int64_t>()});
  }
  index.has_guests = !reader.at_end() && reader.remaining() >= 16 * index.entries.size();
  if (!index.has_guests) return index;
  for (IdIndex::Entry& entry : index.entries) {
    entry.machine_pid = reader.read<int64_t>();
    entry.vcpu = reader.read<int64_t>();
  }
  return index;
}

AuxtraceInfo read_auxtrace_info(ByteReader& reader) {
  AuxtraceInfo info{reader.u32()};
  reader.skip(4);
  const Bytes bytes = ByteReader(reader).bytes(reader.remaining());
  info.bytes.assign(bytes.begin(), bytes.end());
  while (reader.remaining() >= 8) info.words.push_back(reader.u64());
  return info;
}

Auxtrace read_auxtrace(ByteReader& reader) {
  const Auxtrace auxtrace{reader.u64(), reader.u64(), reader.u64(), reader.u32(), reader.i32(), reader.i32()};
  check_cpu(auxtrace.cpu);
  if (auxtrace.queue >= kMaxCpus)
    fail("its queue, {}, is past the limit of {} CPUs", auxtrace.queue, kMaxCpus);
  return auxtrace;
}

// Its second form brought the time, and its third the guest.
AuxtraceError read_auxtrace_error(ByteReader& reader) {
  AuxtraceError error{reader.u32(), reader.u32(), reader.i32(), reader.i32(), reader.i32()};
  const uint32_t form = reader.u32();
  error.ip = reader.u64();
  if (form >= 1) error.time = reader.u64();
  error.message = reader.text(std::min<size_t>(reader.remaining(), 64));
  if (form >= 2 && reader.remaining() >= 8) {
    error.machine_pid = reader.i32();
    error.vcpu = reader.i32();
  }
  return error;
}

ThreadMap read_thread_map(ByteReader& reader) {
  ThreadMap map;
  for (uint64_t count = reader.u64(); count > 0; count--) {
    map.tids.push_back(reader.read<int64_t>());
    reader.skip(16);  // its comm
  }
  return map;
}

void read_cpu_mask(ByteReader& reader, CpuMap& map) {
  const int words = reader.u16();
  const int word_bits = reader.u16() == 4 ? 32 : 64;
  if (word_bits == 64) reader.skip(4);
  for (int word = 0; word < words; word++) {
    for (uint64_t bits = word_bits == 32 ? reader.u32() : reader.u64(); bits != 0; bits &= bits - 1) {
      map.cpus.add(word * word_bits + std::countr_zero(bits));
    }
  }
}

CpuMap read_cpu_map(ByteReader& reader) {
  enum : uint8_t { kList, kMask, kRange };
  CpuMap map;
  const uint16_t form = reader.u16();
  if (form == kList) {
    for (uint16_t count = reader.u16(); count > 0; count--) map.cpus.add(reader.read<int16_t>());
  } else if (form == kMask) {
    read_cpu_mask(reader, map);
  } else if (form == kRange) {
    if (reader.u8() != 0) map.cpus.add(-1);
    reader.skip(1);
    const int first = reader.u16();
    const int last = reader.u16();
    if (first <= last) map.cpus.add(first, last);
  }
  return map;
}

EventUpdate read_event_update(ByteReader& reader) {
  EventUpdate update{reader.u64(), reader.u64()};
  if (update.kind == EventUpdate::kUnit || update.kind == EventUpdate::kName) update.text = read_rest(reader);
  if (update.kind == EventUpdate::kScale) update.scale = std::bit_cast<double>(reader.u64());
  if (update.kind == EventUpdate::kCpus) update.cpus = read_cpu_map(reader);
  return update;
}

TimeConv read_time_conv(ByteReader& reader) {
  const TimeConv first{reader.u64(), reader.u64(), reader.u64()};
  if (reader.at_end()) return first;
  return {first.shift,  first.mult,   first.zero,       true,
          reader.u64(), reader.u64(), reader.u8() != 0, reader.u8() != 0};
}

FeatureRecord read_feature_record(ByteReader& reader) {
  return {reader.u64(), reader.bytes(reader.remaining())};
}

BpfMetadata read_bpf_metadata(ByteReader& reader) {
  BpfMetadata metadata{reader.text(512)};
  for (uint64_t count = reader.u64(); count > 0; count--) {
    const std::string_view key = reader.text(64);
    metadata.values.emplace_back(key, reader.text(256));
  }
  return metadata;
}

// Gives the functions above one signature.
template <auto read>
void body(ByteReader& reader, Record& record) {
  if constexpr (std::invocable<decltype(read), ByteReader&>) {
    record.body = read(reader);
  } else {
    record.body = read(reader, record);
  }
}

void sample_body(ByteReader& reader, Record& record) {
  Sample& sample =
      record.as<Sample>() != nullptr ? std::get<Sample>(record.body) : record.body.emplace<Sample>();
  read_sample(reader.bytes(reader.remaining()), reader.order(), record.event->attr, record.id, sample);
  if (record.event->is_off_cpu())
    read_off_cpu({sample.raw, "an off-CPU sample", reader.order()}, record.id, sample);
}

void no_body(ByteReader& /*reader*/, Record& record) { record.body = std::monostate(); }

struct RecordFormat {
  RecordType type{};
  std::string_view name;
  void (*read)(ByteReader&, Record&) = no_body;
};

using enum RecordType;
constexpr auto kFormats = std::to_array<RecordFormat>({
    {kMmap, "MMAP", body<read_mmap>},
    {kLost, "LOST", body<read_lost>},
    {kComm, "COMM", body<read_comm>},
    {kExit, "EXIT", body<read_task<Exit>>},
    {kThrottle, "THROTTLE", body<read_throttle>},
    {kUnthrottle, "UNTHROTTLE", body<read_throttle>},
    {kFork, "FORK", body<read_task<Fork>>},
    {kRead, "READ", body<read_counters>},
    {kSample, "SAMPLE", sample_body},
    {kMmap2, "MMAP2", body<read_mmap>},
    {kAux, "AUX", body<read_aux>},
    {kItraceStart, "ITRACE_START", body<read_itrace_start>},
    {kLostSamples, "LOST_SAMPLES", body<read_lost_samples>},
    {kSwitch, "SWITCH", body<read_switch>},
    {kSwitchCpuWide, "SWITCH_CPU_WIDE", body<read_switch>},
    {kNamespaces, "NAMESPACES", body<read_namespaces>},
    {kKsymbol, "KSYMBOL", body<read_ksymbol>},
    {kBpfEvent, "BPF_EVENT", body<read_bpf_event>},
    {kCgroup, "CGROUP", body<read_cgroup>},
    {kTextPoke, "TEXT_POKE", body<read_text_poke>},
    {kAuxOutputHwId, "AUX_OUTPUT_HW_ID", body<read_hw_id>},
    {kCallchainDeferred, "CALLCHAIN_DEFERRED", body<read_deferred_callchain>},
    {kAttr, "ATTR", body<read_attr_record>},
    {kEventType, "EVENT_TYPE", body<read_event_type>},
    {kTracingData, "TRACING_DATA"},
    {kBuildId, "BUILD_ID", body<read_build_id_record>},
    {kFinishedRound, "FINISHED_ROUND"},
    {kIdIndex, "ID_INDEX", body<read_id_index>},
    {kAuxtraceInfo, "AUXTRACE_INFO", body<read_auxtrace_info>},
    {kAuxtrace, "AUXTRACE", body<read_auxtrace>},
    {kAuxtraceError, "AUXTRACE_ERROR", body<read_auxtrace_error>},
    {kThreadMap, "THREAD_MAP", body<read_thread_map>},
    {kCpuMap, "CPU_MAP", body<read_cpu_map>},
    {kStatConfig, "STAT_CONFIG"},
    {kStat, "STAT"},
    {kStatRound, "STAT_ROUND"},
    {kEventUpdate, "EVENT_UPDATE", body<read_event_update>},
    {kTimeConv, "TIME_CONV", body<read_time_conv>},
    {kFeature, "FEATURE", body<read_feature_record>},
    {kCompressed, "COMPRESSED"},
    {kFinishedInit, "FINISHED_INIT"},
    {kCompressed2, "COMPRESSED2"},
    {kBpfMetadata, "BPF_METADATA", body<read_bpf_metadata>},
    {kSchedstatCpu, "SCHEDSTAT_CPU"},
    {kSchedstatDomain, "SCHEDSTAT_DOMAIN"},
});

// The same by number. The last entry is empty, and stands for every higher number.
constexpr auto kFormatOfType = [] {
  std::array<RecordFormat, static_cast<size_t>(kFormats.back().type) + 2> formats{};
  for (RecordFormat& format : formats) format = {};
  for (const RecordFormat& format : kFormats) formats[static_cast<size_t>(format.type)] = format;
  return formats;
}();

const RecordFormat& format_of(RecordType type) {
  return kFormatOfType[std::min(static_cast<size_t>(type), kFormatOfType.size() - 1)];
}

}  // namespace

std::string_view name_of(RecordType type) { return format_of(type).name; }

BuildIdRecord read_build_id(ByteReader& reader, uint16_t misc) {
  const int32_t pid = reader.i32();
  const Bytes room = reader.bytes(kBuildIdRoom + 4);
  const size_t size = (misc & misc::kBuildIdSize) != 0 ? room[kBuildIdRoom] : kBuildIdRoom;
  return {pid, room.first(std::min(size, kBuildIdRoom)), read_rest(reader)};
}

void read_body(Record& record, std::endian order) {
  const RecordFormat& format = format_of(record.type);
  ByteReader reader(record.bytes.subspan(kRecordHeaderSize), "its body", order);
  record.id = {};
  if (is_from_kernel(record.type) && record.type != kSample && !format.name.empty()) {
    const size_t trailer = std::min(trailer_size(record.event->attr), reader.remaining());
    const ByteReader fields = reader.part(reader.remaining() - trailer);
    record.id = read_trailer(reader, record.event->attr);
    reader = fields;
  }
  format.read(reader, record);
  check_cpu(record.id.cpu);
}

}  // namespace ptscript::recording
