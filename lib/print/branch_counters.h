// The field brcntr. With -j counter, each entry of a branch stack counts the events of the sample's group
// that happened since the branch before. A count has only a few bits, and stops when they are full.
#pragma once

#include <string>

#include "print/layout.h"

namespace ptscript::print {

// The lines that say which letter stands for which event. Throws an Error if no counters were recorded.
std::string branch_counter_legend(const recording::Recording& recording);

// " br_cntr: AAB " for those counts or, with -v, the events' names and the numbers.
void append_branch_counters(std::string& out, uint64_t counters, const Layout& layout);

}  // namespace ptscript::print
