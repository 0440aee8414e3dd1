#pragma once

#include "report/call_list.h"
#include "report/lines.h"

namespace ptscript::report {

// Prints the callees of the first call beside those of the second, the greatest differences first.
void explain(Lines& out, const samples::Session& session, const Scope& scope,
             const std::array<Call, 2>& calls);

}  // namespace ptscript::report
