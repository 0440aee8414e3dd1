#include "binary/aliases.h"

#include <algorithm>
#include <string>
#include <tuple>

namespace ptscript::binary {
namespace {

// In both ranks the greater wins, and the first member weighs most.
auto rank_by_attributes(const SymbolEntry& symbol) {
  return std::tuple(symbol.end != symbol.start, symbol.kind != SymbolKind::label,
                    symbol.binding != Binding::weak, symbol.binding == Binding::global);
}

auto rank_by_name(const std::string& name) {
  const auto underscores = static_cast<int64_t>(std::min(name.find_first_not_of('_'), name.size()));
  return std::tuple(-underscores, name.size());
}

}  // namespace

bool displaces(const SymbolEntry& later, const SymbolEntry& earlier) {
  if (const auto order = rank_by_attributes(later) <=> rank_by_attributes(earlier); order != 0) {
    return order > 0;
  }
  const std::string earlier_name = earlier.demangled_name();
  if (const auto order = rank_by_name(later.demangled_name()) <=> rank_by_name(earlier_name); order != 0) {
    return order > 0;
  }
  // Kernels before 4.17 had SyS_read beside sys_read.
  return earlier_name.starts_with("SyS") || earlier_name.starts_with("compat_SyS");
}

}  // namespace ptscript::binary
