#include "print/callchain.h"

#include <algorithm>

#include "print/digits.h"
#include "print/records/spelling.h"

namespace ptscript::print {

void CallchainPrinter::append(const Line& line) {
  size_t depth = 0;
  const auto append_all = [&](const auto& addresses) {
    for (const uint64_t address : addresses) {
      if (address < recording::context::kLowest && !append_address(line, address, depth)) return;
    }
  };
  if (line.sample.past != nullptr && !line.sample.past->callchain.empty()) {
    append_all(line.sample.past->callchain);
  } else if (line.sample.record != nullptr) {
    append_all(line.sample.record->as<recording::Sample>()->callchain);
  }
}

bool CallchainPrinter::append_address(const Line& line, uint64_t address, size_t& depth) {
  if (depth++ == line.layout.style.max_stack) return false;
  const machine::Region* region = line.sample.context->thread.find(address);
  const uint64_t offset = region != nullptr ? address - region->bias : 0;
  std::vector<Frame>& frames = known_[{region != nullptr ? region->image : nullptr, offset, &line.layout}];
  if (frames.empty()) frames = frames_at(Place::at(line.sample.context->thread, address), line.layout);
  std::array<char, 1 + kAddressWidth> start{'\t'};
  put_address(&start[1],
              region == nullptr || line.layout.style.dialect.callchain_addresses ? address : offset);
  for (const Frame& frame : frames) {
    line.out.append(start.data(), start.size());
    line.out += frame.text;
    if (frame.ends_chain) return false;
  }
  return true;
}

std::vector<CallchainPrinter::Frame> CallchainPrinter::frames_at(const Place& place, const Layout& layout) {
  std::vector<binary::SourceFrame> sources;
  if (layout.style.inlines && place.symbol != nullptr && place.has_source(layout.style))
    sources = place.image->source_at(place.offset);
  if (sources.empty()) sources.emplace_back();
  std::vector<Frame> frames;
  for (const binary::SourceFrame& source : sources) {
    std::string text;
    const std::string_view name = source.inlined            ? source.function
                                  : place.symbol != nullptr ? place.symbol->name()
                                                            : "";
    if (!source.inlined) {
      append_names(text, place, layout);
    } else if (layout.fields.has(Field::kSym)) {
      print::append(text, " {}", name.empty() ? "??" : name);
      if (layout.fields.has(Field::kSymOff))
        print::append(text, "+0x{:x}", place.offset - place.symbol->start);
    }
    if (layout.fields.has(Field::kSrcLine) && !source.at.file.empty()) {
      text += "\n  ";
      append_file_and_line(text, source.at, layout.style);
    } else if (layout.fields.has(Field::kSrcLine)) {
      append_source_line(text, place, layout.style);
    }
    text += source.inlined ? " (inlined)\n" : "\n";
    frames.push_back({std::move(text), std::ranges::count(layout.style.stop_at, name) != 0});
  }
  return frames;
}

}  // namespace ptscript::print
