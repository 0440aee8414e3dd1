#include "print/branch_counters.h"

#include <algorithm>

#include "base/messages.h"
#include "print/records/spelling.h"

namespace ptscript::print {
namespace {

struct Counted {
  const recording::Event* event;
  std::string letter;  // A to Z, then A0 to Z9; events of one name share it
};

std::vector<Counted> counted_events(const recording::Recording& recording) {
  std::vector<Counted> counted;
  unsigned used = 0;
  for (const recording::Event& event : recording.events()) {
    if ((event.attr.branch_sample_type & recording::branch_sample_type::kCounters) == 0) continue;
    const auto same =
        std::ranges::find_if(counted, [&](const Counted& one) { return one.event->name == event.name; });
    std::string letter = same != counted.end() ? same->letter : "NA";
    if (same == counted.end() && used < 26 * 11) {
      letter = static_cast<char>('A' + used % 26) + (used >= 26 ? std::to_string(used / 26 - 1) : "");
      used++;
    }
    counted.push_back({&event, letter});
  }
  return counted;
}

}  // namespace

std::string branch_counter_legend(const recording::Recording& recording) {
  const std::vector<Counted> counted = counted_events(recording);
  if (counted.empty())
    fail("-F asks for 'brcntr', but no branch counters were recorded; record with -j any,counter");
  std::string text = "# Branch counter abbr list:\n";
  for (const Counted& one : counted) append(text, "# {} = {}\n", printable(one.event->name), one.letter);
  return text +
         "# '-' No event occurs\n# '+' Event occurrences may be lost due to branch counter saturated\n";
}

void append_branch_counters(std::string& out, uint64_t counters, const Layout& layout) {
  const recording::Recording& recording = layout.session.recording();
  const uint64_t width = std::min<uint64_t>(recording.features().capability("branch_counter_width"), 8);
  const uint64_t full = (uint64_t{1} << width) - 1;
  const bool is_recorded = layout.source.index < recording.events().size();
  out += " br_cntr: ";
  const size_t start = out.size();
  for (const Counted& one : counted_events(recording)) {
    if (!is_recorded || one.event->leader != recording.events()[layout.source.index].leader) continue;
    const uint64_t count = std::exchange(counters, counters >> width) & full;
    const std::string_view more = count != 0 && count == full ? "+" : "";
    if (layout.style.verbose) {
      append(out, "{} {}{} ", printable(one.event->name), count, more);
    } else {
      for (uint64_t i = 0; i < count; i++) out += one.letter;
      out += more;
    }
  }
  out += out.size() == start && !layout.style.verbose ? "- " : " ";
}

}  // namespace ptscript::print
