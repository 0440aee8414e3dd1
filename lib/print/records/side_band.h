// The records that are no samples, as the --show-*-events options print them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "recording/record.h"

namespace ptscript::print {

struct ShowOption {
  std::string_view name;  // "show-task-events"
  std::string_view help;
  std::vector<recording::RecordType> types;
  bool needs_file_order = false;  // perf then sorts nothing by time
};

std::span<const ShowOption> show_options();

// What the start of a record's line is made of.
struct LineStart {
  recording::SampleId id;      // the pid, tid, CPU and time to print
  int32_t pid = -1, tid = -1;  // the thread whose comm to print; none if tid is -1
};

// Nothing for perf's own records, whose lines have no such start. An EXIT is printed before it takes
// effect, and every other record after.
std::optional<LineStart> line_start_of(const recording::Record& record);

// Appends the rest of the line: "PERF_RECORD_", the type, the details and a newline. `symbol` is for a
// text poke: the kernel's "name+0x1f" for its address, if there is one.
void append_side_band(std::string& out, const recording::Record& record, std::string_view symbol = {});

// The details and their newline alone. False, with nothing appended, if the type has none.
bool append_details(std::string& out, const recording::Record& record, std::string_view symbol = {});

// The line of an error in the trace: " instruction trace error type 1 time ...".
void append_auxtrace_error(std::string& out, const recording::AuxtraceError& error);

}  // namespace ptscript::print
