#pragma once

#include "report/pass.h"

namespace ptscript::report {

// One call of a scope's subject.
struct Call {
  uint64_t ordinal = 0;
  uint64_t start = 0;  // a reading of Cost::time
  Cost cost;
  int32_t tid = -1;
  bool cut = false;
};

// Runs the pass, whose scope must have a subject. In order of ordinal.
std::vector<Call> list_calls(Pass& pass);

}  // namespace ptscript::report
