#pragma once

#include <string_view>

#include "binary/demangle.h"

namespace ptscript::print {

// How one version of perf spells its lines. The defaults are the oldest perf's.
struct Dialect {
  int id_width = 5;  // of a pid and a tid
  binary::Demangling demangling = binary::Demangling::without_parameters;
  bool branch_speculation = false;  // a last field for each entry of a branch stack
  bool space_before_branch_dso = false;
  bool callchain_addresses = false;  // as opposed to offsets in the file
  bool names_trace_edges = false;    // "tr strt jmp", as opposed to "tr strt"

  // A fault, which only --recovery=perf keeps: it finds no DWARF below this address in a library or a PIE.
  uint64_t lowest_dwarf_address = 0;

  // For a version such as "6.12" or "6.1.140". Throws an Error if it is none.
  static Dialect of(std::string_view version);
  // For the version that a recording names, if it names one.
  static Dialect of_recorder(std::string_view version);
};

}  // namespace ptscript::print
