#pragma once

#include <vector>

#include "print/fields.h"

namespace ptscript::print {

// A sample's last branches, newest first, whether they were recorded or come from the trace.
std::vector<recording::BranchStack::Entry> last_branches_of(const samples::Sample& sample);

// The fields brstack, brstacksym and brstackoff. Only the first of them that was asked for is printed.
void write_branch_stack(const Line& line);

}  // namespace ptscript::print
