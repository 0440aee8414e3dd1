#include "report/names.h"

#include <algorithm>
#include <set>

#include "base/messages.h"
#include "binary/paths.h"

namespace ptscript::report {
namespace {

using binary::Binding;
using binary::Symbol;
using namespace std::string_view_literals;

constexpr std::array kSuffixes = {"constprop"sv, "isra"sv,   "part"sv,       "cold"sv,       "lto_priv"sv,
                                  "llvm"sv,      "__uniq"sv, "localalias"sv, "specialized"sv};
constexpr std::array kSystemFolders = {"/lib/"sv,       "/lib32/"sv,      "/lib64/"sv,
                                       "/libx32/"sv,    "/usr/lib/"sv,    "/usr/lib32/"sv,
                                       "/usr/lib64/"sv, "/usr/libx32/"sv, "/usr/libexec/"sv};

std::string_view stem_of(std::string_view name) {
  name = name.substr(0, name.find('@'));
  for (size_t dot = name.find('.', 1); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
    const std::string_view word = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
    // Rust writes "::" as "..".
    if (name[dot - 1] != '.' && std::ranges::contains(kSuffixes, word)) return name.substr(0, dot);
  }
  return name;
}

bool is_clone(const Symbol& symbol) {
  const std::string_view rest = std::string_view(symbol.raw_name).substr(stem_of(symbol.raw_name).size());
  return rest.starts_with('.') && !rest.starts_with(".lto_priv") && !rest.starts_with(".llvm") &&
         !rest.starts_with(".__uniq");
}

bool names_its_file(const Symbol& symbol) {
  return *symbol.source_file != '\0' && *symbol.source_file != '<' && symbol.source_file != "ld-temp.o"sv;
}

// The linker makes a hidden function local, and lists it under no file, while its clones stay under theirs.
bool is_hidden_with_clones(std::span<const Symbol* const> namesakes) {
  const auto is_hidden = [](const Symbol* one) { return !is_clone(*one) && *one->source_file == '\0'; };
  const auto is_listed_clone = [](const Symbol* one) { return is_clone(*one) && names_its_file(*one); };
  return std::ranges::count_if(namesakes, is_hidden) == 1 &&
         std::ranges::count_if(namesakes, is_listed_clone) == std::ssize(namesakes) - 1;
}

}  // namespace

std::string source_path(const binary::SourceLine& line) {
  if (line.file.starts_with('/') || !line.directory.starts_with('/')) return std::string(line.file);
  return fmt::format("{}/{}", line.directory, line.file);
}

std::string file_key(const binary::Image* image) {
  if (image == nullptr) return "[unknown]";
  if (image->kind() == binary::ImageKind::kernel) return "[kernel]";
  // These have a pid in their names.
  if (image->kind() == binary::ImageKind::anonymous || image->short_name().starts_with("jitted-"))
    return "[jit]";
  std::string name = image->kind() == binary::ImageKind::file ? image->soname() : "";
  name = binary::base_name(name.empty() ? image->short_name() : name);
  if (const size_t version = name.find(".so."); version != std::string::npos) name.resize(version + 3);
  return name.empty() || name == kImported ? "[unknown]" : name;
}

bool is_own_code(const binary::Image* image) {
  if (image == nullptr || image->kind() != binary::ImageKind::file) return false;
  const bool in_system = std::ranges::any_of(
      kSystemFolders, [&](std::string_view folder) { return image->path().starts_with(folder); });
  // libc and the loader can be run as programs, but have sonames.
  return !in_system || (image->is_executable() && image->soname().empty());
}

std::string plain_name(std::string_view raw_name) {
  return printable(
      binary::demangle(std::string(stem_of(raw_name)).c_str(), binary::Demangling::with_parameters));
}

bool is_called(std::string_view function, std::string_view wanted) {
  for (size_t at = function.find(wanted); at != std::string_view::npos; at = function.find(wanted, at + 1)) {
    const std::string_view rest = function.substr(at + wanted.size());
    if (at == 0 && (rest.empty() || rest.starts_with('@'))) return true;
    // A template's name begins with its return type.
    const bool starts = at == 0 || (function[at - 1] == ' ' && function.find_first_of("(<") > at);
    if (starts &&
        (rest.starts_with('(') || rest.starts_with("[abi:") || (at != 0 && rest.starts_with('<')))) {
      return rest.find(")::{") == std::string_view::npos;  // or it is a lambda inside that function
    }
  }
  return false;
}

const Symbol& preferred_alias(const binary::Image& image, const Symbol& symbol) {
  const auto rank = [](const Symbol& alias) {
    const std::string_view name = stem_of(alias.raw_name);
    return std::tuple(alias.kind == binary::SymbolKind::label, alias.binding == Binding::local,
                      name.find_first_not_of('_'), name.size(), name);
  };
  const std::span<const Symbol> aliases = image.aliases(symbol);
  return aliases.empty() ? symbol : *std::ranges::min_element(aliases, {}, rank);
}

std::string Namer::source_of(const Symbol& symbol) const {
  // After link-time optimization only DWARF knows.
  if (!names_its_file(symbol)) {
    const std::vector<binary::SourceFrame> frames = image_.source_at(symbol.start);
    return frames.empty() ? "" : std::string(binary::base_name(frames.back().at.file));
  }
  return printable(binary::base_name(symbol.source_file));
}

std::string Namer::name_of(const Symbol& any_alias) {
  const Symbol& symbol = preferred_alias(image_, any_alias);
  std::string name = plain_name(symbol.raw_name);
  if (symbol.binding != Binding::local) return name;
  if (namesakes_.empty()) {
    for (const Symbol& each : image_.symbols()) {
      if (each.kind != binary::SymbolKind::object && !each.is_plt())
        namesakes_[stem_of(each.raw_name)].push_back(&each);
    }
  }
  const std::vector<const Symbol*>& namesakes = namesakes_[stem_of(symbol.raw_name)];
  if (namesakes.size() < 2 || is_hidden_with_clones(namesakes)) return name;

  const std::string source = source_of(symbol);
  std::set<std::string> sources;
  bool has_global = false;
  bool has_local_parent = false;
  for (const Symbol* other : namesakes) {
    // The linker makes hidden functions local, and lists them under no file.
    const std::string its_source = other->binding == Binding::local ? source_of(*other) : "";
    has_global |= its_source.empty();
    has_local_parent |= !is_clone(*other) && its_source == source;
    sources.insert(its_source);
  }
  // The clones of a global function are local.
  if (source.empty() || sources.size() == 1 || (has_global && !has_local_parent)) return name;
  return name + "@" + source;
}

}  // namespace ptscript::report
