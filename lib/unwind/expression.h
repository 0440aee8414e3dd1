#pragma once

#include "unwind/abi.h"
#include "unwind/memory.h"

namespace ptscript::unwind {

// Runs a DWARF expression, as PLTs, signal frames and realigned stacks need. `first` is pushed beforehand.
// Nothing if it is damaged, runs too long, or needs what the sample does not have.
std::optional<uint64_t> evaluate(Bytes expression, std::optional<uint64_t> first, const Registers& registers,
                                 const Memory& memory, const Abi& abi);

}  // namespace ptscript::unwind
