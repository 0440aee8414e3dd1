#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1  // or libiberty declares one that clashes with glibc's
#include <libiberty/demangle.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <unordered_map>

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

// In a Rust name "FG" or "DG", a number in base 62 and "_" say how many lifetimes a type binds. libiberty
// counts up to that even where it prints nothing, which may take years. The same letters may be part of an
// identifier, and then alone does the name still parse with another letter for the "G".
bool binds_countless_lifetimes(const char* name) {
  if (!std::string_view(name).starts_with("_R")) return false;
  std::string probe = name, ignored;
  size_t digits = 0;  // from `at` to the next "_"
  for (size_t at = probe.size() - 1; at > 1; at--) {
    if (probe[at] == 'G' && digits > 2 && (probe[at - 1] == 'F' || probe[at - 1] == 'D')) probe[at] = 'Z';
    digits = probe[at] == '_' ? 0 : digits + 1;
  }
  return probe != name && rust_demangle_callback(probe.c_str(), DMGL_NO_OPTS, append, &ignored) == 0;
}

// The parts of a parsed C++ name that a search of `part` goes on to.
std::array<const demangle_component*, 2> children_of(const demangle_component& part) {
  switch (part.type) {
    case DEMANGLE_COMPONENT_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_CHARACTER:
    case DEMANGLE_COMPONENT_CTOR:
    case DEMANGLE_COMPONENT_DTOR:
    case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
    case DEMANGLE_COMPONENT_FIXED_TYPE:
    case DEMANGLE_COMPONENT_FUNCTION_PARAM:
    case DEMANGLE_COMPONENT_NAME:
    case DEMANGLE_COMPONENT_NUMBER:
    case DEMANGLE_COMPONENT_OPERATOR:
    case DEMANGLE_COMPONENT_SUB_STD:
    case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
    case DEMANGLE_COMPONENT_UNNAMED_TYPE:
      return {};
    case DEMANGLE_COMPONENT_DEFAULT_ARG:
    case DEMANGLE_COMPONENT_LAMBDA:
      return {part.u.s_unary_num.sub};
    case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
      return {part.u.s_extended_operator.name};
    default:
      return {part.u.s_binary.left, part.u.s_binary.right};
  }
}

// Before libiberty prints a pack's expansion ("Dp", "sp") or its size ("sZ"), it searches the pattern as the
// whole tree that it stands for, and prints nothing meanwhile. So the parse is measured first, each part
// once.
bool has_huge_pattern(const char* name, int options) {
  constexpr size_t kHuge = 2048;
  const std::string_view text = name;
  const bool sizes_packs = text.contains("sZ");
  if (text.size() > DEMANGLE_RECURSION_LIMIT / 2) return false;  // libiberty refuses it
  if (!sizes_packs && !text.contains("Dp") && !text.contains("sp")) return false;
  void* memory = nullptr;
  const demangle_component* root = cplus_demangle_v3_components(name, options, &memory);
  if (root == nullptr) return false;
  const std::unique_ptr<void, void (*)(void*)> owner(memory, std::free);
  std::unordered_map<const demangle_component*, size_t> sizes = {{nullptr, 0}};
  bool found = false;
  const auto size_of = [&](this const auto& self, const demangle_component* part) -> size_t {
    if (const auto known = sizes.find(part); known != sizes.end()) return known->second;
    const auto [left, right] = children_of(*part);
    const size_t size = std::min(1 + self(left) + self(right), kHuge);
    found |= size == kHuge && (part->type == DEMANGLE_COMPONENT_PACK_EXPANSION ||
                               (sizes_packs && part->type == DEMANGLE_COMPONENT_UNARY));
    return sizes[part] = size;
  };
  size_of(root);
  return found;
}

}  // namespace

std::string demangle(const char* name, Demangling style) {
  if (style == Demangling::none) return name;
  const int options = style == Demangling::with_parameters ? DMGL_PARAMS : DMGL_NO_OPTS;
  try {
    if (binds_countless_lifetimes(name) || has_huge_pattern(name, options)) return name;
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
