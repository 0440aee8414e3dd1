#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "byte_writer.h"

namespace ptscript::sim {

// The records that perf itself adds to the kernel's.
enum UserRecord : uint32_t {
  kHeaderAttr = 64,
  kHeaderTracingData = 66,
  kFinishedRound = 68,
  kIdIndex = 69,
  kAuxtraceInfo = 70,
  kAuxtrace = 71,
  kTimeConv = 79,
  kHeaderFeature = 80,
  kCompressed = 81,
  kCompressed2 = 83,
};

enum class Feature : uint8_t {
  kTracingData = 1,
  kBuildId = 2,
  kHostname = 3,
  kOsRelease = 4,
  kVersion = 5,
  kArch = 6,
  kNrCpus = 7,
  kCpuid = 9,
  kCmdline = 11,
  kEventDesc = 12,
  kPmuMappings = 16,
  kAuxtrace = 18,
  kSampleTime = 21,
  kDirFormat = 24,
  kCompressed = 27,
};

// A record: its header, then `body`.
ByteWriter record(uint32_t type, uint16_t misc, const ByteWriter& body);

// The container of a recording: it frames events, features and records, and knows little of their
// meaning.
class PerfFile {
 public:
  enum class Container : uint8_t { kFile, kPipe, kDirectory };
  enum class Compression : uint8_t { kNone, kCompressed, kCompressed2 };
  struct Format {
    Container container = Container::kFile;
    Compression compression = Compression::kNone;
  };

  explicit PerfFile(Format format);

  void add_event(const std::string& name, const perf_event_attr& attr, const std::vector<uint64_t>& ids);
  ByteWriter& feature(Feature feature) { return features_[feature]; }

  // Whole records from the kernel's ring buffer, which are the only ones that perf compresses.
  void add_kernel_records(const ByteWriter& records) { pending_.raw(records); }
  void add_user_record(uint32_t type, const ByteWriter& body);
  // `fields` are those of an AUXTRACE record that follow its size.
  void add_trace(const ByteWriter& fields, std::string_view bytes);

  void save(const std::string& path);

 private:
  struct Event {
    std::string name;
    perf_event_attr attr;
    ByteWriter ids;
  };

  void flush_pending();
  void add_compressed(std::string_view bytes);
  void add_own_features();
  ByteWriter as_file();
  ByteWriter as_pipe() const;

  Format format_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> zstd_;
  std::vector<Event> events_;
  std::map<Feature, ByteWriter> features_;
  ByteWriter pending_, data_;
  std::vector<uint64_t> trace_positions_;  // of the AUXTRACE records in `data_`
};

}  // namespace ptscript::sim
