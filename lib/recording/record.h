// The records of a recording. Text and arrays are views of the record's bytes; text is as recorded,
// not yet `printable`.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/byte_reader.h"
#include "recording/events.h"
#include "recording/ranges.h"
#include "recording/sample.h"

namespace ptscript::recording {

// Any other number may occur too.
enum class RecordType : uint32_t {  // NOLINT(performance-enum-size): as wide as in the file
  // The kernel's.
  kMmap = 1,
  kLost,
  kComm,
  kExit,
  kThrottle,
  kUnthrottle,
  kFork,
  kRead,
  kSample,
  kMmap2,
  kAux,
  kItraceStart,
  kLostSamples,
  kSwitch,
  kSwitchCpuWide,
  kNamespaces,
  kKsymbol,
  kBpfEvent,
  kCgroup,
  kTextPoke,
  kAuxOutputHwId,
  kCallchainDeferred,
  // perf's own, which have no event and no trailer.
  kAttr = 64,
  kEventType,
  kTracingData,
  kBuildId,
  kFinishedRound,
  kIdIndex,
  kAuxtraceInfo,
  kAuxtrace,
  kAuxtraceError,
  kThreadMap,
  kCpuMap,
  kStatConfig,
  kStat,
  kStatRound,
  kEventUpdate,
  kTimeConv,
  kFeature,
  kCompressed,
  kFinishedInit,
  kCompressed2,
  kBpfMetadata,
  kSchedstatCpu,
  kSchedstatDomain,
};

constexpr bool is_from_kernel(RecordType type) { return type < RecordType::kAttr; }

// perf's name for a type, such as "MMAP2"; empty for a type that is not known.
std::string_view name_of(RecordType type);

// MMAP and MMAP2.
struct Mmap {
  int32_t pid = 0, tid = 0;
  uint64_t start = 0, size = 0, file_offset = 0;
  uint32_t major = 0, minor = 0;
  uint64_t inode = 0, generation = 0;
  Bytes build_id;      // in place of the four above, with misc::kMmapBuildId
  uint32_t prot = 0;   // PROT_*; an MMAP record gets PROT_READ, and PROT_EXEC unless it maps data
  uint32_t flags = 0;  // MAP_*
  std::string_view path;
};

struct Comm {
  int32_t pid = 0, tid = 0;
  std::string_view name;
  bool exec = false;
};

struct Task {
  int32_t pid = 0, parent_pid = 0, tid = 0, parent_tid = 0;
  uint64_t time = 0;
};
struct Fork : Task {};  // with misc::kForkExec if perf made it up for a task that already ran
struct Exit : Task {};

// SWITCH and SWITCH_CPU_WIDE. The trailer names the thread that comes or goes.
struct Switch {
  bool out = false, preempted = false, cpu_wide = false;
  int32_t other_pid = -1, other_tid = -1;  // next if `out`, else previous; only if `cpu_wide`
};

struct ItraceStart {
  int32_t pid = 0, tid = 0;
};

struct Aux {
  uint64_t offset = 0, size = 0, flags = 0;

  bool truncated() const { return (flags & 1) != 0; }
  bool overwrite() const { return (flags & 2) != 0; }
  bool partial() const { return (flags & 4) != 0; }
  bool collision() const { return (flags & 8) != 0; }
};

struct AuxOutputHwId {
  uint64_t hw_id = 0;
};

struct Lost {
  uint64_t id = 0, count = 0;
};

struct LostSamples {
  uint64_t count = 0;
};

// THROTTLE and UNTHROTTLE.
struct Throttle {
  uint64_t time = 0, id = 0, stream_id = 0;
};

struct Read {
  int32_t pid = 0, tid = 0;
  ReadValues values;
};

struct Ksymbol {
  static constexpr uint16_t kBpf = 1, kOutOfLine = 2;
  uint64_t address = 0;
  uint32_t size = 0;
  uint16_t type = 0, flags = 0;
  std::string_view name;

  bool unregisters() const { return (flags & 1) != 0; }
};

struct BpfEvent {
  static constexpr uint16_t kLoad = 1, kUnload = 2;
  uint16_t type = 0, flags = 0;
  uint32_t id = 0;
  Bytes tag;
};

struct TextPoke {
  uint64_t address = 0;
  Bytes old_bytes, new_bytes;
};

struct Namespaces {
  int32_t pid = 0, tid = 0;
  Words links;  // a device and an inode for each of net, uts, ipc, pid, user, mnt and cgroup
};

struct Cgroup {
  uint64_t id = 0;
  std::string_view path;
};

// The user part of the thread's earlier call chains that end in context::kUserDeferred and `cookie`.
struct DeferredCallchain {
  uint64_t cookie = 0;
  Words callchain;
};

struct AttrRecord {
  Attr attr;
  Words ids;
};

struct EventTypeName {
  uint64_t config = 0;
  std::string_view name;
};

struct BuildIdRecord {
  int32_t pid = 0;
  Bytes id;
  std::string_view path;
};

struct IdIndex {
  struct Entry {
    uint64_t id = 0, index = 0;  // the index of its ring buffer, and so of its AUX queue
    int64_t cpu = -1, tid = -1;
    int64_t machine_pid = 0, vcpu = 0;
  };
  std::vector<Entry> entries;
  bool has_guests = false;  // whether machine_pid and vcpu were recorded
};

// What the decoder of the AUX data needs to know. Its layout is the decoder's business.
struct AuxtraceInfo {
  uint32_t type = 0;  // 1 is Intel PT
  std::vector<uint64_t> words;
  std::vector<uint8_t> bytes;  // the same, for the text among them
};

// A stretch of AUX data. The payload follows the record: see Recording::read.
struct Auxtrace {
  uint64_t size = 0, offset = 0, reference = 0;
  uint32_t queue = 0;
  int32_t tid = -1, cpu = -1;
};

struct AuxtraceError {
  uint32_t type = 0, code = 0;
  int32_t cpu = -1, pid = -1, tid = -1;
  uint64_t ip = 0, time = 0;
  std::string_view message;
  int32_t machine_pid = 0, vcpu = 0;
};

struct ThreadMap {
  std::vector<int64_t> tids;
};

struct CpuMap {
  Ranges cpus;  // -1 is any CPU
};

struct EventUpdate {
  static constexpr uint64_t kUnit = 0, kScale = 1, kName = 2, kCpus = 3;
  uint64_t kind = 0, id = 0;
  std::string_view text;  // the unit or the name
  double scale = 0;
  CpuMap cpus;
};

// From the time stamp counter to the recording's clock, as in perf_event_mmap_page.
struct TimeConv {
  uint64_t shift = 0, mult = 0, zero = 0;
  bool extended = false;  // whether the rest was recorded, as it is since perf 5.10
  uint64_t cycles = 0, mask = 0;
  bool cap_user_time_zero = false, cap_user_time_short = false;
};

struct FeatureRecord {
  uint64_t feature = 0;
  Bytes data;
};

struct BpfMetadata {
  std::string_view program;
  std::vector<std::pair<std::string_view, std::string_view>> values;
};

using Body =
    std::variant<std::monostate, Sample, Mmap, Comm, Fork, Exit, Switch, ItraceStart, Aux, AuxOutputHwId,
                 Lost, LostSamples, Throttle, Read, Ksymbol, BpfEvent, TextPoke, Namespaces, Cgroup,
                 DeferredCallchain, AttrRecord, EventTypeName, BuildIdRecord, IdIndex, AuxtraceInfo, Auxtrace,
                 AuxtraceError, ThreadMap, CpuMap, EventUpdate, TimeConv, FeatureRecord, BpfMetadata>;

inline constexpr size_t kRecordHeaderSize = 8;

// Some records, as they were read. They do not change while anyone shares in them.
using Buffer = std::vector<uint8_t>;
using SharedBuffer = std::shared_ptr<const Buffer>;

struct Record {
  uint64_t ordinal = 0;  // its place in the cursor's order; skipped records count too
  RecordType type{};
  uint16_t misc = 0;
  bool was_compressed = false;
  uint32_t file = 0;                     // which of a directory's files holds it: see Recording::files
  uint64_t offset = 0;                   // in that file; of the compressed record, if it was inside one
  Bytes bytes;                           // with the header, in the recorder's byte order
  const SharedBuffer* buffer = nullptr;  // if not null, a copy of it keeps `bytes` alive
  uint64_t payload_size = 0;     // what the file has of the bytes that follow an AUXTRACE or TRACING_DATA
  const Event* event = nullptr;  // never null in the kernel's records, always in perf's own
  SampleId id;
  Body body;  // std::monostate if the type has no body, or is not known

  CpuMode cpu_mode() const { return static_cast<CpuMode>(misc & misc::kCpuModeMask); }

  // The body, or null if it is no T.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&body);
  }
};

// The body of a BUILD_ID record, which is also the form of an entry in the feature of that name.
BuildIdRecord read_build_id(ByteReader& reader, uint16_t misc);

// Fills in `id` and `body` from the other members. Throws an Error if the record is damaged.
void read_body(Record& record, std::endian order);

}  // namespace ptscript::recording
