#include "print/flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace ptscript::print {
namespace {

using namespace code::flag;
using code::Flags;

struct Name {
  Flags flags;
  std::string_view text;
};

constexpr std::array kNames = {
    Name{kBranch, "jmp"},
    Name{kBranch | kConditional, "jcc"},
    Name{kBranch | kCall, "call"},
    Name{kBranch | kReturn, "return"},
    Name{kBranch | kCall | kSyscall, "syscall"},
    Name{kBranch | kReturn | kSyscall, "sysret"},
    Name{kBranch | kCall | kInterrupt, "int"},
    Name{kBranch | kReturn | kInterrupt, "iret"},
    Name{kBranch | kAsync, "async"},
    Name{kBranch | kCall | kAsync | kInterrupt, "hw int"},
    Name{kBranch | kTxAbort, "tx abrt"},
    Name{kBranch | kCall | kVmEntry, "vmentry"},
    Name{kBranch | kCall | kVmExit, "vmexit"},
    Name{kBranch | kTraceBegin, "tr strt"},
    Name{kBranch | kTraceEnd, "tr end"},
};

std::string_view name_of(Flags flags) {
  const auto* name = std::ranges::find(kNames, flags, &Name::flags);
  return name != kNames.end() ? name->text : std::string_view();
}

std::string letters_of(Flags flags) {
  constexpr std::string_view kLetters = "bcrosyiABExghDt";
  std::string letters;
  for (size_t bit = 0; bit < kLetters.size(); bit++) {
    if (((flags >> bit) & 1) != 0) letters += kLetters[bit];
  }
  return letters;
}

std::string branch_name(Flags flags, const Dialect& dialect) {
  const Flags edge = (flags & kTraceBegin) != 0 ? kTraceBegin : flags & kTraceEnd;
  if (edge == 0 || (!dialect.names_trace_edges && !name_of(flags).empty()))
    return std::string(name_of(flags));
  const std::string_view rest =
      name_of(flags & ~(dialect.names_trace_edges ? kTraceBegin | kTraceEnd : edge));
  if (rest.empty() && !dialect.names_trace_edges) return {};
  return fmt::format("{:8}{}", name_of(kBranch | edge), rest);
}

}  // namespace

std::string flags_column(Flags flags, const Dialect& dialect) {
  std::string name = branch_name(flags & ~kState, dialect);
  std::string state = (flags & kState) != 0 ? fmt::format("({})", letters_of(flags & kState)) : "";
  if (name.empty() && (state.empty() || !dialect.names_trace_edges)) {
    name = letters_of(flags);
    state.clear();
  }
  return fmt::format("  {:15}{:>6} ", name, state);
}

}  // namespace ptscript::print
