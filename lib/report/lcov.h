#pragma once

#include "report/pass.h"

namespace ptscript::report {

// Runs the pass, and prints its coverage as a tracefile of geninfo(1). Throws an Error if no selected code
// that ran has DWARF.
void print_lcov(Pass& pass);

}  // namespace ptscript::report
