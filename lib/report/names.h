// Names that last from one build to the next.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "binary/image.h"

namespace ptscript::report {

// The file of a function that is known only by the name that it is called by.
inline constexpr std::string_view kImported = "-";

// What identifies a function. Both parts are printable.
struct Name {
  std::string file;
  std::string function;

  auto operator<=>(const Name&) const = default;
};

// The soname or else the base name, without a version.
std::string file_key(const binary::Image* image);

// The whole path of a line's file, as far as DWARF gives it.
std::string source_path(const binary::SourceLine& line);

// A program, or a library outside the system's folders.
bool is_own_code(const binary::Image* image);

// A symbol's raw name without its version and the compiler's suffixes, demangled and printable.
std::string plain_name(std::string_view raw_name);

// Whether a user who writes `wanted` means `function`: its parameters and source file may be left out.
bool is_called(std::string_view function, std::string_view wanted);

// Of a symbol and its aliases, the one to use: exported, with the fewest underscores in front, the
// shortest, the first in the alphabet.
const binary::Symbol& preferred_alias(const binary::Image& image, const binary::Symbol& symbol);

// Names the functions of one image.
class Namer {
 public:
  explicit Namer(const binary::Image& image) : image_(image) {}

  // "name", or "name@source.c" for a local function that shares its name.
  std::string name_of(const binary::Symbol& any_alias);

 private:
  std::string source_of(const binary::Symbol& symbol) const;

  const binary::Image& image_;
  std::unordered_map<std::string_view, std::vector<const binary::Symbol*>> namesakes_;
};

}  // namespace ptscript::report
