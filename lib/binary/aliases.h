#pragma once

#include "binary/symbol.h"

namespace ptscript::binary {

// Of two symbols that start at one address, whether perf prints `later`, which the file lists after
// `earlier`.
bool displaces(const SymbolEntry& later, const SymbolEntry& earlier);

}  // namespace ptscript::binary
