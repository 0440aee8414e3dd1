// --itrace=d: what the decoder read and what it made of it. man/ptscript-decode-log.5.md has the format.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/output_file.h"
#include "samples/flow.h"
#include "samples/itrace.h"
#include "samples/time_ranges.h"
#include "trace/packet_reader.h"

namespace ptscript::print {

class DecodeLog {
 public:
  // `print` takes the text for standard output. Throws an Error, as the other calls do, if the file cannot be
  // written.
  DecodeLog(const trace::Trace& trace, samples::Itrace::Letters flags, const samples::TimeRanges& times,
            std::function<void(std::string_view)> print);

  void add(const samples::Run& run);
  void add(const recording::Record& record);
  void add(const recording::AuxtraceError& error);
  void finish();

 private:
  void add_packets(size_t stream, uint64_t end);
  void add_step(size_t stream, const trace::Context& context, const trace::Step& step,
                const trace::Event* event);
  void pass_on();
  void write();

  const trace::Trace& trace_;
  samples::Itrace::Letters flags_;
  const samples::TimeRanges& times_;
  std::function<void(std::string_view)> print_;
  std::optional<OutputFile> file_;
  std::vector<uint64_t> positions_;  // by stream: how far its packets have been listed
  trace::PacketReader reader_;
  std::string text_;
};

}  // namespace ptscript::print
