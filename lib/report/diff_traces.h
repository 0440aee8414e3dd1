// What only two recordings can tell, and two baselines cannot.
#pragma once

#include "report/diff.h"

namespace ptscript::report {

using Recordings = std::array<const samples::Session*, 2>;

// Fills in each change's line, where there is DWARF.
void find_lines(const Recordings& recordings, const Scope& scope, std::vector<FunctionChange>& changes);

// The first decision in which each thread differs.
std::vector<Divergence> find_divergences(const Recordings& recordings, const Scope& scope);

}  // namespace ptscript::report
