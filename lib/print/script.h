// The main job: a recording as perf script's lines.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "print/fields.h"
#include "print/records/header.h"
#include "samples/accesses.h"
#include "samples/dlfilter.h"
#include "samples/recorded.h"
#include "samples/run_filter.h"
#include "samples/sequencer.h"
#include "samples/session.h"
#include "samples/shard.h"

namespace ptscript::print {

struct ScriptOptions {
  samples::InputOptions input;
  std::optional<Dialect> dialect;
  bool demangle = true;
  samples::Itrace itrace;
  std::optional<std::string> probes;  // --usdt
  FieldChoice fields;
  Style style;  // its dialect and flags follow from the other options
  samples::Selection selection;
  std::string times;
  samples::SequenceOptions sequence;  // so does what it says is printed
  samples::RecordedOptions recorded;
  std::unique_ptr<samples::RunFilter> filter;  // --call
  samples::BpfOptions bpf;
  HeaderOptions header;
  std::set<recording::RecordType> shown_records;
  bool dump = false;
  samples::Shard shard;
  samples::DlfilterOptions dlfilter;
  bool checks_order = false;  // --debug-mode
  bool file_per_event = false;
};

// Prints to standard output. Returns whether the recording was read whole.
bool run_script(ScriptOptions options);

}  // namespace ptscript::print
