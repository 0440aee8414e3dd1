// `ptscript archive`: a recording's binaries and debug files, in a folder that --symfs accepts.
#pragma once

#include <cstdint>
#include <string>

#include "samples/session.h"

namespace ptscript::report {

struct Archived {
  size_t files = 0;
  uint64_t bytes = 0;
  size_t missing = 0;  // each has had a note
};

// Adds to what `folder` holds already, and replaces nothing. Throws an Error if it cannot write there.
Archived archive(const samples::Session& session, const std::string& folder);

}  // namespace ptscript::report
