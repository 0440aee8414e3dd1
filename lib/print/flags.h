#pragma once

#include <string>

#include "code/branch_flags.h"
#include "print/dialect.h"

namespace ptscript::print {

inline constexpr size_t kFlagsColumnWidth = 24;

// The flags column, with its spaces: always kFlagsColumnWidth bytes.
std::string flags_column(code::Flags flags, const Dialect& dialect);

}  // namespace ptscript::print
