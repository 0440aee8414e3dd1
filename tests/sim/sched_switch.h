// The sched:sched_switch tracepoint, which told perf of context switches before Linux 4.3.
#pragma once

#include <cstdint>
#include <string_view>

#include "byte_writer.h"

namespace ptscript::sim {

inline constexpr uint16_t kSchedSwitchId = 316;

// The tracing data of a recording with this tracepoint alone.
ByteWriter sched_switch_tracing_data();

ByteWriter sched_switch_payload(std::string_view previous_comm, int32_t previous_tid,
                                std::string_view next_comm, int32_t next_tid);

}  // namespace ptscript::sim
