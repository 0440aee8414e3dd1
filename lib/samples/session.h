#pragma once

#include <memory>
#include <optional>
#include <string>

#include "binary/library.h"
#include "machine/machine.h"
#include "recording/recording.h"
#include "trace/trace.h"
#include "unwind/tables.h"

namespace ptscript::samples {

class Preloader;

// What every command needs to know about its input.
struct InputOptions {
  std::string path = "perf.data";
  binary::Options binaries;                          // what the recording itself tells is filled in
  recording::Order order = recording::Order::kTime;  // in which the records will be taken
  trace::Recovery recovery = trace::Recovery::kSafe;
  unsigned jobs = 0;        // 0: one for each core
  uint64_t chunk_size = 0;  // see trace::Options
  bool progress = true;
  bool inlines = false;  // whether call chains will be shown with their inlined functions
};

// A recording with its binaries and its side band: all that there is to know before decoding.
class Session {
 public:
  Session(std::unique_ptr<const recording::Recording> recording, const InputOptions& options);
  explicit Session(const InputOptions& options)
      : Session(std::make_unique<recording::Recording>(options.path), options) {}

  const recording::Recording& recording() const { return *recording_; }
  const binary::Library& library() const { return library_; }
  const machine::Machine& machine() const { return *machine_; }
  const unwind::Tables& unwind_tables() const { return unwind_tables_; }
  unsigned jobs() const;
  bool shows_progress() const { return options_.progress; }
  bool keeps_perfs_faults() const { return options_.recovery == trace::Recovery::kPerf; }

  // Says that the trace's code will be named, and perhaps its call stacks kept, so that files can be read
  // ahead.
  void expect_names(bool with_stacks) const;

  // Null if the recording has no Intel PT. Throws an Error if it has other AUX data. The recovery and the
  // chunk size are taken from the input options.
  std::unique_ptr<trace::Trace> open_trace(trace::Options options) const;

 private:
  InputOptions options_;
  std::unique_ptr<const recording::Recording> recording_;
  binary::Library library_;
  std::shared_ptr<Preloader> preloader_;  // null on one thread
  std::unique_ptr<const machine::Machine> machine_;
  unwind::Tables unwind_tables_{recording_->header().order};
};

}  // namespace ptscript::samples
