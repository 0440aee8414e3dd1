#pragma once

#include "print/fields.h"

namespace ptscript::print {

// The fields brstack, brstacksym and brstackoff. Only the first of them that was asked for is printed.
void write_branch_stack(const Line& line);

}  // namespace ptscript::print
