#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty declares one that clashes with glibc's
#include <libiberty/demangle.h>

namespace ptscript::binary {
namespace {

// A mangled name refers back to its own parts, so a short one can stand for terabytes.
constexpr size_t kLongestName = 1 << 20;
struct TooLong {};

void append(const char* text, size_t size, void* context) {
  auto& result = *static_cast<std::string*>(context);
  if (result.size() + size > kLongestName) throw TooLong();
  result.append(text, size);
}

}  // namespace

std::string demangle(const char* name, Demangling style) {
  if (style == Demangling::none) return name;
  const int options = style == Demangling::with_parameters ? DMGL_PARAMS : DMGL_NO_OPTS;
  try {
    // Rust goes first, because its older names are valid C++ names too.
    for (const auto demangler : {rust_demangle_callback, cplus_demangle_v3_callback}) {
      std::string result;
      if (demangler(name, options, append, &result) != 0) return result;
    }
  } catch (const TooLong&) {
    return name;
  }
  return name;
}

}  // namespace ptscript::binary
