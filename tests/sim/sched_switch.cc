#include "sched_switch.h"

#include <fmt/core.h>

namespace ptscript::sim {
namespace {

std::string field(std::string_view declaration, int offset, int size) {
  return fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:{};\n", declaration, offset, size,
                     declaration.starts_with('u') ? 0 : 1);
}

std::string event_format() {
  return fmt::format("name: sched_switch\nID: {}\nformat:\n", kSchedSwitchId) +
         field("unsigned short common_type", 0, 2) + field("unsigned char common_flags", 2, 1) +
         field("unsigned char common_preempt_count", 3, 1) + field("int common_pid", 4, 4) + "\n" +
         field("char prev_comm[16]", 8, 16) + field("pid_t prev_pid", 24, 4) + field("int prev_prio", 28, 4) +
         field("long prev_state", 32, 8) + field("char next_comm[16]", 40, 16) +
         field("pid_t next_pid", 56, 4) + field("int next_prio", 60, 4) +
         "\nprint fmt: \"prev_comm=%s prev_pid=%d ==> next_comm=%s next_pid=%d\", "
         "REC->prev_comm, REC->prev_pid, REC->next_comm, REC->next_pid\n";
}

}  // namespace

ByteWriter sched_switch_tracing_data() {
  const std::string page = field("u64 timestamp", 0, 8) + field("local_t commit", 8, 8) +
                           field("int overwrite", 8, 1) + field("char data", 16, 4080);
  const std::string format = event_format();
  constexpr uint8_t kBigEndian = 0, kLongSize = 8;
  constexpr uint32_t kPageSize = 4096, kNone = 0, kOne = 1;
  ByteWriter data;
  data.raw("\x17\x08\x44tracing").padded("0.6", 1).put(kBigEndian, kLongSize, kPageSize);
  data.padded("header_page", 1).put(page.size()).raw(page).padded("header_event", 1).put(uint64_t{0});
  data.put(kNone);                                                         // ftrace's own events
  data.put(kOne).padded("sched", 1).put(kOne, format.size()).raw(format);  // systems, and their events
  data.put(kNone, kNone, uint64_t{0});  // kallsyms, printk formats, command lines
  return data;
}

ByteWriter sched_switch_payload(std::string_view previous_comm, int32_t previous_tid,
                                std::string_view next_comm, int32_t next_tid) {
  constexpr int32_t kPriority = 120;
  constexpr int64_t kRunning = 0;
  ByteWriter payload;
  payload.put(kSchedSwitchId).zeros(2).put(previous_tid);
  payload.padded(previous_comm, 16).put(previous_tid, kPriority, kRunning);
  payload.padded(next_comm, 16).put(next_tid, kPriority);
  return payload;
}

}  // namespace ptscript::sim
