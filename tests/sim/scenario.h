#pragma once

#include <string>

namespace ptscript::sim {

// Builds the scenario in the file `path`, in the language that README.md describes: its recording as
// `folder`/perf.data, and its binaries under `folder`, which serves as --symfs.
void build_scenario(const std::string& path, const std::string& folder);

}  // namespace ptscript::sim
