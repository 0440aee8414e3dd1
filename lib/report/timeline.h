#pragma once

#include "report/scope.h"
#include "samples/session.h"

namespace ptscript::report {

// A number with a unit (ns, us, ms or s), in nanoseconds. Throws an Error if it is not.
uint64_t parse_duration(std::string_view text);

// Trace Event JSON, without the calls that are shorter than `min_duration` nanoseconds.
void print_timeline(const samples::Session& session, const Scope& scope, uint64_t min_duration);

}  // namespace ptscript::report
