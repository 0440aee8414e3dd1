#include "print/event_files.h"

#include <algorithm>

#include "base/messages.h"
#include "print/records/spelling.h"

namespace ptscript::print {

EventFiles::EventFiles(const std::string& recording, const std::vector<Layout>& layouts) : printer_(layouts) {
  for (const Layout& layout : layouts) {
    // A name such as intel_pt//u must not lead into another folder.
    std::string name = layout.source.name;
    std::ranges::replace(name, '/', '_');
    const std::string path = fmt::format("{}.{}.dump", recording, name);
    const auto known =
        std::ranges::find_if(dumps_, [&](const Dump& dump) { return dump.file.path() == path; });
    by_source_.push_back(known != dumps_.end() ? &*known : &dumps_.emplace_back(Dump{OutputFile(path)}));
  }
}

void EventFiles::add(const samples::Sample& sample) {
  text_.clear();
  printer_.begin(text_);
  printer_.print(sample);
  const std::string_view text = text_.text();
  if (text.empty()) return;
  Dump& dump = *by_source_[sample.source->index];
  dump.file.write(text);
  dump.samples++;
}

std::string EventFiles::finish() {
  std::string summary;
  for (Dump& dump : dumps_) {
    dump.file.close();
    append(summary, "[ perf script: Wrote {:.3f} MB {} ({} samples) ]\n",
           static_cast<double>(dump.file.size()) / (1 << 20), printable(dump.file.path()), dump.samples);
  }
  return summary;
}

}  // namespace ptscript::print
