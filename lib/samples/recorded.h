#pragma once

#include "samples/sequencer.h"

namespace ptscript::samples {

// Where a recorded sample's address lies. Only the side of the machine that it was taken on is searched.
const machine::Region* region_of(const machine::ThreadView& thread, uint64_t address,
                                 recording::CpuMode mode);

// Makes samples of the recording's own sample records.
class RecordedSamples {
 public:
  RecordedSamples(const machine::Machine& machine, const Catalog& catalog, bool wants_instructions)
      : machine_(machine), catalog_(catalog), wants_instructions_(wants_instructions) {}

  void add(const recording::Record& record, Sequencer& sequencer);

 private:
  const machine::Machine& machine_;
  const Catalog& catalog_;
  bool wants_instructions_;
};

}  // namespace ptscript::samples
