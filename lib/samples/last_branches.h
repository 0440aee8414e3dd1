#pragma once

#include <vector>

#include "samples/sample.h"

namespace ptscript::samples {

// A sample's branch stack, newest first, whether it was recorded or is taken from the trace.
std::vector<recording::BranchStack::Entry> last_branches_of(const Sample& sample);

// The third word of a perf_branch_entry.
uint64_t flags_word_of(const recording::BranchStack::Entry& entry);

}  // namespace ptscript::samples
