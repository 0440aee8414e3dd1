#include "binary/symbol.h"

#include <memory>

#include "base/messages.h"

namespace ptscript::binary {

std::string SymbolEntry::demangled_name() const {
  // "_ZN4work7descendEi@plt" is no mangled name, but the part before the "@" is.
  if (kind == SymbolKind::plt_slot && std::string_view(raw_name).ends_with("@plt") && *import != '\0') {
    constexpr size_t kLongestInPerf = 1023;
    return (demangle(import, demangling) + "@plt").substr(0, kLongestInPerf);
  }
  return demangle(raw_name, demangling);
}

Symbol::~Symbol() { delete name_.load(std::memory_order_relaxed); }

const std::string& Symbol::make_name() const {
  const std::string* known = nullptr;
  auto made = std::make_unique<const std::string>(printable(demangled_name()));
  return name_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace ptscript::binary
