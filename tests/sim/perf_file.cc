#include "perf_file.h"

#include <limits>
#include <utility>

#include "base/error.h"
#include "host.h"

namespace ptscript::sim {
namespace {

constexpr std::string_view kMagic = "PERFILE2";
constexpr uint64_t kFileHeaderSize = 104, kPipeHeaderSize = 16, kAuxtraceRecordSize = 48;
constexpr uint64_t kFeatureCount = 32;  // a pipe ends its features with an empty one of this number

// Bytes to a compressed record. Odd, so that records straddle compressed records as they do in perf's
// files.
constexpr size_t kCompressionStep = 1001;

}  // namespace

ByteWriter record(uint32_t type, uint16_t misc, const ByteWriter& body) {
  const uint64_t size = sizeof(perf_event_header) + body.size();
  if (size > std::numeric_limits<uint16_t>::max()) fail("a record cannot hold {} bytes", size);
  return ByteWriter().put(type, misc, uint16_t(size)).raw(body);
}

PerfFile::PerfFile(Format format) : format_(format), zstd_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

void PerfFile::add_event(const std::string& name, const perf_event_attr& attr,
                         const std::vector<uint64_t>& ids) {
  events_.push_back({name, attr});
  for (const uint64_t id : ids) events_.back().ids.put(id);
}

void PerfFile::add_user_record(uint32_t type, const ByteWriter& body) {
  flush_pending();
  data_.raw(record(type, 0, body));
}

void PerfFile::add_trace(const ByteWriter& fields, std::string_view bytes) {
  const ByteWriter padded = ByteWriter().raw(bytes).align(8);
  add_user_record(kAuxtrace, ByteWriter().put(padded.size()).raw(fields));
  trace_positions_.push_back(data_.size() - kAuxtraceRecordSize);
  data_.raw(padded);
}

void PerfFile::flush_pending() {
  const ByteWriter records = std::exchange(pending_, {});
  if (format_.compression == Compression::kNone) {
    data_.raw(records);
    return;
  }
  for (size_t at = 0; at < records.size(); at += kCompressionStep) {
    add_compressed(std::string_view(records.bytes()).substr(at, kCompressionStep));
  }
}

// All compressed records together are one zstd frame that never ends.
void PerfFile::add_compressed(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  ZSTD_outBuffer out = {packed.data(), packed.size(), 0};
  if (ZSTD_compressStream2(zstd_.get(), &out, &in, ZSTD_e_flush) != 0) fail("zstd cannot compress");
  packed.resize(out.pos);
  if (format_.compression == Compression::kCompressed) {
    data_.raw(record(kCompressed, 0, ByteWriter().raw(packed)));
  } else {
    data_.raw(record(kCompressed2, 0, ByteWriter().put(packed.size()).raw(packed).align(8)));
  }
}

void PerfFile::add_own_features() {
  ByteWriter& descriptions = feature(Feature::kEventDesc);
  descriptions.put(uint32_t(events_.size()), uint32_t{sizeof(perf_event_attr)});
  for (const Event& event : events_) {
    descriptions.put(event.attr, uint32_t(event.ids.size() / 8)).counted(event.name).raw(event.ids);
  }
  if (format_.container == Container::kDirectory) feature(Feature::kDirFormat).put(uint64_t{0});
  if (format_.compression != Compression::kNone) {
    constexpr uint32_t kVersion = 0, kZstd = 1, kLevel = 3, kRatio = 1, kRingSize = 129 * 4096;
    feature(Feature::kCompressed).put(kVersion, kZstd, kLevel, kRatio, kRingSize);
  }
}

ByteWriter PerfFile::as_file() {
  ByteWriter ids, attrs;
  for (const Event& event : events_) {
    attrs.put(event.attr, kFileHeaderSize + ids.size(), event.ids.size());
    ids.raw(event.ids);
  }
  const uint64_t attrs_start = kFileHeaderSize + ids.size(), data_start = attrs_start + attrs.size();

  ByteWriter& index = feature(Feature::kAuxtrace).put(trace_positions_.size());
  for (const uint64_t position : trace_positions_) index.put(data_start + position, kAuxtraceRecordSize);

  ByteWriter sections, bodies;
  uint64_t present = 0;
  const uint64_t bodies_start = data_start + data_.size() + 16 * features_.size();
  for (const auto& [number, body] : features_) {
    present |= uint64_t{1} << unsigned(number);
    sections.put(bodies_start + bodies.size(), body.size());
    bodies.raw(body);
  }

  ByteWriter file;
  file.raw(kMagic).put(kFileHeaderSize, attrs.size() / events_.size(), attrs_start, attrs.size());
  file.put(data_start, data_.size()).zeros(16).put(present).zeros(24);
  file.raw(ids).raw(attrs).raw(data_).raw(sections).raw(bodies);
  return file;
}

ByteWriter PerfFile::as_pipe() const {
  ByteWriter pipe;
  pipe.raw(kMagic).put(kPipeHeaderSize);
  for (const Event& event : events_) {
    pipe.raw(record(kHeaderAttr, 0, ByteWriter().put(event.attr).raw(event.ids)));
  }
  for (const auto& [number, body] : features_) {
    if (number == Feature::kTracingData || number == Feature::kBuildId) continue;
    pipe.raw(record(kHeaderFeature, 0, ByteWriter().put(uint64_t(number)).raw(body).align(8)));
  }
  pipe.raw(record(kHeaderFeature, 0, ByteWriter().put(kFeatureCount)));
  if (const auto formats = features_.find(Feature::kTracingData); formats != features_.end()) {
    const ByteWriter padded = ByteWriter(formats->second).align(8);
    pipe.raw(record(kHeaderTracingData, 0, ByteWriter().put(uint32_t(padded.size()), 0))).raw(padded);
  }
  pipe.raw(data_);
  return pipe;
}

void PerfFile::save(const std::string& path) {
  flush_pending();
  add_own_features();
  const ByteWriter whole = format_.container == Container::kPipe ? as_pipe() : as_file();
  write_file(format_.container == Container::kDirectory ? path + "/data" : path, whole.bytes());
}

}  // namespace ptscript::sim
