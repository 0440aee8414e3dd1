#include "print/layout.h"
#include "print/branch_counters.h"

#include <algorithm>

#include "print/tracepoints.h"

namespace ptscript::print {

std::vector<Layout> make_layouts(const samples::Session& session, const trace::Config* trace,
                                 const samples::Catalog& catalog, const FieldChoice& choice,
                                 const Style& style, const samples::Accesses& accesses) {
  using enum Field;
  const bool callchains =
      style.callchains && std::ranges::any_of(catalog.sources(), &samples::Source::has_callchain);
  const auto types = choice.resolve(catalog, session.recording(), callchains);
  size_t name_width = 0;
  for (const samples::Source& source : catalog.sources())
    name_width = std::max(name_width, source.name.size());

  std::vector<Layout> layouts;
  std::shared_ptr<TracepointPrinter> tracepoints;
  for (const samples::Source& source : catalog.sources()) {
    const EventType type = type_of(source, session.recording().features());
    const FieldChoice::Choice& chosen = types[static_cast<size_t>(type)];
    Layout& layout = layouts.emplace_back(Layout{session, trace, style, source, chosen.shown});
    if (source.attr.config != recording::software_event::kBpfOutput || type != EventType::kSoftware ||
        source.is_off_cpu)
      layout.fields.set(kBpfOutput, false);
    if (chosen.shown.has(kTrace) && source.attr.samples(recording::sample_type::kRaw)) {
      if (!tracepoints) tracepoints = std::make_shared<TracepointPrinter>(session);
      layout.tracepoints = tracepoints;
    }
    if (chosen.shown.has(kBrCntr)) layout.legend = branch_counter_legend(session.recording());
    if (style.verbose) layout.legend.clear();
    layout.accesses = &accesses;
    layout.is_branch = source.is_branches();
    layout.shows_target =
        layout.is_branch &&
        (chosen.shown.has(kAddr) || (source.attr.samples(recording::sample_type::kAddr) && !chosen.by_user));
    layout.shows_callchain = callchains && source.has_callchain && chosen.shown.has(kIp);
    layout.shows_instruction = chosen.shown.has_any({kInsnLen, kInsn, kDisasm});
    layout.keeps_text = type == EventType::kHardware && source.kind != samples::Kind::kRecorded;
    if (chosen.shown.has(kEvent))
      layout.event = std::string(name_width - source.name.size(), ' ') + source.name + ": ";
    for (const FieldInfo& info : field_table()) {
      std::vector<Writer>& writers =
          layout.writers[static_cast<size_t>(layout.is_branch ? info.branch_slot : info.slot)];
      // Fields that share a writer are one column.
      if (layout.fields.has(info.field) && info.writer != nullptr &&
          !std::ranges::contains(writers, info.writer)) {
        writers.push_back(info.writer);
      }
    }
  }
  return layouts;
}

}  // namespace ptscript::print
