#pragma once

#include <deque>
#include <string>

#include "base/output_file.h"
#include "print/printer.h"

namespace ptscript::print {

// --per-event-dump: the lines of each event go to a file of their own, RECORDING.EVENT.dump.
class EventFiles {
 public:
  // Throws an Error, as the other calls do, if a file cannot be written.
  EventFiles(const std::string& recording, const std::vector<Layout>& layouts);

  void add(const samples::Sample& sample);
  // Returns a line about each file.
  std::string finish();

 private:
  struct Dump {
    OutputFile file;
    uint64_t samples = 0;
  };

  std::deque<Dump> dumps_;
  std::vector<Dump*> by_source_;
  Printer printer_;
  TextBuffer text_;
};

}  // namespace ptscript::print
