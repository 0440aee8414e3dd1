// Small recordings, built record by record with the simulator's writer.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "../sim/host.h"
#include "../sim/perf_file.h"
#include "recording/recording.h"

namespace ptscript::recording {

using sim::ByteWriter;
using sim::PerfFile;

inline constexpr uint64_t kTestId = 7;

// A folder that goes with the test.
class Scratch {
 public:
  Scratch() : path_(std::filesystem::temp_directory_path() / "ptscript-test.XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot create {}", path_);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path_); }

  std::string path() const { return path_ + "/perf.data"; }

  std::string save(PerfFile& file) const {
    file.save(path());
    return path();
  }
  std::string save(std::string_view bytes) const {
    sim::write_file(path(), bytes);
    return path();
  }

 private:
  std::string path_;
};

// Its records have an id, a thread and a time, and whatever `more` asks for.
inline perf_event_attr timed_attr(uint64_t more = 0) {
  perf_event_attr attr{.type = PERF_TYPE_SOFTWARE, .size = sizeof attr};
  attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | more;
  attr.sample_id_all = 1;
  return attr;
}

inline PerfFile timed_file(PerfFile::Format format = {}, uint64_t more = 0) {
  PerfFile file(format);
  file.add_event("clock", timed_attr(more), {kTestId});
  return file;
}

inline ByteWriter sample_at(uint64_t time, int32_t tid = 1, const ByteWriter& more = {},
                            uint64_t id = kTestId) {
  return sim::record(PERF_RECORD_SAMPLE, 0, ByteWriter().put(id, tid, tid, time).raw(more));
}

inline ByteWriter side_band_at(uint64_t time, uint32_t type, ByteWriter body, uint16_t misc = 0) {
  return sim::record(type, misc, body.put(1, 2, time, kTestId));
}

inline ByteWriter comm_at(uint64_t time, std::string_view name = "name") {
  return side_band_at(time, PERF_RECORD_COMM, ByteWriter().put(1, 2).padded(name));
}

}  // namespace ptscript::recording
