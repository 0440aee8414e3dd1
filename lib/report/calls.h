#pragma once

#include "report/scope.h"
#include "samples/session.h"

namespace ptscript::report {

struct CallsOptions {
  Scope scope;  // it has a subject
  bool summary = false;
  uint64_t slowest = 0;
  bool explain = false;  // the scope's one call, or else the slowest
};

void print_calls(const samples::Session& session, const CallsOptions& options);

}  // namespace ptscript::report
