#pragma once

#include <string>
#include <vector>

namespace ptscript {

// Turns this process into the first `perf` on PATH that does not lead back to this program. Throws an Error,
// which begins with `why`, if there is none.
[[noreturn]] void become_real_perf(std::vector<std::string> arguments, const std::string& why);

}  // namespace ptscript
