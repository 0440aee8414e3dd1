#pragma once

#include <cstdint>
#include <map>

#include "recording/record.h"

namespace ptscript::samples {

// Counts what the output lacks, so that it is known even if the errors were not asked for.
class Losses {
 public:
  void add(const recording::AuxtraceError& error) { errors_[error.code]++; }
  void add(const recording::Record& record);
  // A note for each kind, with its remedy. Missing code has had its own.
  void report() const;

 private:
  std::map<uint32_t, uint64_t> errors_;
  uint64_t records_ = 0;
};

}  // namespace ptscript::samples
