#pragma once

#include <string>

#include "recording/attr.h"
#include "recording/features.h"

namespace ptscript::print {

// Appends ", NAME = VALUE" for each member that is set. perf looks up the names of PMUs and tracepoints
// on the machine where it runs; these are the recording's.
void append_attr(std::string& out, const recording::Attr& attr, const recording::Features& features);

}  // namespace ptscript::print
