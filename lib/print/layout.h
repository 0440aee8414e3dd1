#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "print/fields.h"
#include "samples/session.h"

namespace ptscript::samples {
class Accesses;
}

namespace ptscript::print {

class TracepointPrinter;

// -F, compiled for the lines of one source.
struct Layout {
  const samples::Session& session;
  const trace::Config* trace;  // null if there is none
  const Style& style;
  const samples::Source& source;
  Fields fields;

  bool is_branch = false;  // the line reads "source => target"
  bool shows_target = false;
  bool shows_callchain = false;
  bool shows_instruction = false;
  // Whether its text for a place may be kept at the Site. There is room there for one spelling only.
  bool keeps_text = false;
  std::shared_ptr<TracepointPrinter> tracepoints;  // if it shows `trace`
  const samples::Accesses* accesses = nullptr;
  std::string legend;  // lines before each line
  std::string event;   // the column, with its padding
  std::array<std::vector<Writer>, kSlotCount> writers;

  const std::vector<Writer>& in(Slot slot) const { return writers[static_cast<size_t>(slot)]; }
};

// One for each source, in the catalog's order. Throws an Error if the samples lack a field that was asked
// for.
std::vector<Layout> make_layouts(const samples::Session& session, const trace::Config* trace,
                                 const samples::Catalog& catalog, const FieldChoice& choice,
                                 const Style& style, const samples::Accesses& accesses);

}  // namespace ptscript::print
