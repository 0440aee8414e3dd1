// Each takes the arguments after its name, and returns the exit status.
#pragma once

#include "options.h"

namespace ptscript::cmd {

inline constexpr int kWhole = 0;
inline constexpr int kPartial = 1;
inline constexpr int kTrouble = 2;

int script(const Arguments& arguments);

}  // namespace ptscript::cmd
