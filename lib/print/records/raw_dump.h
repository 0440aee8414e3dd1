// -D and --dump-unsorted-raw-trace: each record as bytes, and as its fields.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "recording/recording.h"

namespace ptscript::print {

// What the dump cannot know by itself. Each may be left empty, and each may write `out` and clear it.
struct DumpHooks {
  // Called after each record. perf goes on to handle the record as it would without -D, so for a sample
  // this is the place for dump_sample_place and then its ordinary line.
  std::function<void(std::string& out, const recording::Record& record)> after_record;
  // Appends the lines of a stretch of AUX data.
  std::function<void(std::string& out, Bytes data)> aux_data;
  // The kernel's "name+0x1f" for the address of a text poke.
  std::function<std::string(uint64_t address)> kernel_symbol;
};

// -D takes Order::kTime.
void dump_recording(std::string& out, const recording::Recording& recording, recording::Order order,
                    const DumpHooks& hooks);

// The two lines that say where a sample was found to lie. `dso` is the long name, or empty for none.
void dump_sample_place(std::string& out, const recording::Record& sample, std::string_view comm,
                       std::string_view dso);

}  // namespace ptscript::print
