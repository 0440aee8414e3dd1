#include "print/dialect.h"

#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/error.h"

namespace ptscript::print {
namespace {

using Version = std::pair<unsigned, unsigned>;

struct Change {
  Version since;
  void (*apply)(Dialect&);
};

constexpr std::array kChanges = {
    Change{{6, 3}, [](Dialect& dialect) { dialect.branch_speculation = true; }},
    Change{{6, 4}, [](Dialect& dialect) { dialect.demangling = binary::Demangling::with_parameters; }},
    Change{{6, 5}, [](Dialect& dialect) { dialect.id_width = 7; }},
    Change{{6, 5}, [](Dialect& dialect) { dialect.space_before_branch_dso = true; }},
    Change{{6, 8}, [](Dialect& dialect) { dialect.callchain_addresses = true; }},
    Change{{6, 15}, [](Dialect& dialect) { dialect.names_trace_edges = true; }},
    Change{{7, 0}, [](Dialect& dialect) { dialect.lowest_dwarf_address = 0x10000; }},
};

constexpr Version kUsual = {6, 12};

std::optional<Version> parse(std::string_view text) {
  Version version;
  const char* const end = text.data() + text.size();
  const auto major = std::from_chars(text.data(), end, version.first);
  if (major.ec != std::errc() || major.ptr == end || *major.ptr != '.' ||
      std::from_chars(major.ptr + 1, end, version.second).ec != std::errc()) {
    return std::nullopt;
  }
  return version;
}

Dialect dialect_at(Version version) {
  Dialect dialect;
  for (const Change& change : kChanges) {
    if (change.since <= version) change.apply(dialect);
  }
  return dialect;
}

}  // namespace

Dialect Dialect::of(std::string_view version) {
  if (!parse(version)) fail("bad --compat={}: it is a version of perf, such as 6.12", version);
  return of_recorder(version);
}

Dialect Dialect::of_recorder(std::string_view version) { return dialect_at(parse(version).value_or(kUsual)); }

}  // namespace ptscript::print
