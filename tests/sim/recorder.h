#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "elf_file.h"
#include "perf_file.h"
#include "setup.h"

namespace ptscript::sim {

// All zeros is the idle task.
struct TaskId {
  int32_t pid = 0, tid = 0;
};

// Who caused a record, where and when. A `tsc` of zero marks what perf found there at its start.
struct Origin {
  TaskId task;
  int32_t cpu = 0;
  uint64_t tsc = 0;
};

// Each field is written if the event's sample_type asks for it.
struct Sample {
  uint64_t ip = 0, address = 0;
  std::vector<uint64_t> callchain;
  ByteWriter raw;
  std::string_view trace;
};

inline bool in_kernel(uint64_t address) { return int64_t(address) < 0; }

// Plays the parts of the kernel's perf_events and of `perf record -e intel_pt//`.
class Recorder {
 public:
  explicit Recorder(Setup setup);

  const Setup& setup() const { return setup_; }
  int buffer_of(const Origin& origin) const;

  void comm(const Origin& origin, std::string_view name, bool exec);
  void fork(const Origin& origin, TaskId child);
  void exit(const Origin& origin, int32_t parent);
  void mmap(const Origin& origin, const Mapping& mapping);
  // A mapping of the kernel or of a module. `file` is its name among the build ids.
  void kernel_mmap(const Mapping& mapping, const std::string& file);
  void itrace_start(const Origin& origin);
  void context_switch(const Origin& origin, TaskId next);
  void sample(const Origin& origin, std::string_view event, const Sample& sample);
  // Any other record of the kernel's, on behalf of the named event or else of the tracking event.
  void side_band(const Origin& origin, uint32_t type, uint16_t misc, ByteWriter body,
                 std::string_view event = {});

  // The bytes at `offset` in the stream of the origin's buffer. `truncated` says that more were lost.
  void trace(const Origin& origin, uint64_t offset, std::string_view bytes, bool truncated);
  void finish_round();

  void save(const std::string& path);

 private:
  struct BuildId {
    std::string bytes;
    uint16_t cpu_mode;
  };

  void add_events();
  void add_auxtrace_info();
  void add_id_index();
  void add_features();
  uint64_t id(size_t event, int buffer) const { return 100 + event * setup_.buffers() + buffer; }
  size_t event_named(std::string_view name) const;
  int32_t buffer_cpu(int buffer) const { return setup_.per_thread ? -1 : buffer; }
  int32_t buffer_tid(int buffer) const { return setup_.threads[setup_.per_thread ? buffer : 0]; }
  uint64_t time_of(const Origin& origin) const;
  void write(const Origin& origin, const ByteWriter& record);

  Setup setup_;
  PerfFile file_;
  std::vector<SampledEvent> events_;  // the trace, the tracking event, then the sampled ones
  std::vector<ByteWriter> rings_;     // what waits for the end of the round
  std::map<int32_t, std::string> comms_ = {{0, "swapper"}};
  std::map<std::string, BuildId> build_ids_;
  std::vector<uint64_t> sample_times_;
};

}  // namespace ptscript::sim
