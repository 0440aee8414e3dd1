#include "print/callchain.h"

#include <algorithm>

#include "print/digits.h"
#include "print/records/spelling.h"

namespace ptscript::print {

namespace {

void append_signing(std::string& out, const unwind::Signing& signing) {
  using enum unwind::Signing::State;
  if (signing.state == kUnsigned) return;
  out += signing.state == kWithSp ? " [signed with SP" : " [signed with SP and PC";
  if (signing.address != 0) append(out, " at {:x}", signing.address);
  out += ']';
}

}  // namespace

samples::Callchains& CallchainPrinter::chains(const Layout& layout) {
  return chains_ ? *chains_ : chains_.emplace(layout.session, layout.style.max_stack);
}

void CallchainPrinter::append(const Line& line) {
  const samples::Sample& sample = line.sample;
  const bool unmerged = sample.record != nullptr && sample.past->callchain.empty();
  append_frames(line.out, chains(line.layout).of(sample), line.layout,
                unmerged ? sample.record->as<recording::Sample>()->deferred_cookie() : std::nullopt);
}

void CallchainPrinter::append_deferred(std::string& out, const recording::DeferredCallchain& deferred,
                                       const machine::ThreadView& thread, const Layout& layout) {
  print::append(out, "DEFERRED CALLCHAIN [cookie: {:x}]", deferred.cookie);
  if (layout.shows_callchain) {
    out += '\n';
    append_frames(out, chains(layout).of(deferred.callchain, thread), layout, std::nullopt);
  }
  out += '\n';
}

void CallchainPrinter::append_frames(std::string& out, std::span<const samples::Frame> frames,
                                     const Layout& layout, std::optional<uint64_t> cookie) {
  for (const samples::Frame& frame : frames) {
    const binary::Image* image = frame.region != nullptr ? frame.region->image : nullptr;
    const uint64_t offset = image != nullptr ? frame.address - frame.region->bias : 0;
    std::array<char, 1 + kAddressWidth> start{'\t'};
    put_address(&start[1],
                image == nullptr || layout.style.dialect.callchain_addresses ? frame.address : offset);
    if (frame.address == cookie) {
      out.append(start.data(), start.size());
      if (layout.fields.has(Field::kSym)) out += " (cookie)";
      if (layout.fields.has(Field::kDso)) append_dso(out, {}, layout);
      out += '\n';
      continue;
    }
    std::vector<Text>& texts = known_[{image, offset, &layout}];
    if (texts.empty())
      texts = texts_at({image, offset, image != nullptr ? image->symbol_at(offset) : nullptr}, layout);
    for (const Text& text : texts) {
      out.append(start.data(), start.size());
      out += text.text;
      if (layout.style.verbose && &text == &texts.back()) append_signing(out, frame.signing);
      out += '\n';
      if (text.ends_chain) return;
    }
  }
}

std::vector<CallchainPrinter::Text> CallchainPrinter::texts_at(const Place& place, const Layout& layout) {
  std::vector<binary::SourceFrame> sources;
  if (layout.style.inlines && place.symbol != nullptr && place.has_source(layout.style))
    sources = place.image->source_at(place.offset);
  if (sources.empty()) sources.emplace_back();
  std::vector<Text> texts;
  for (const binary::SourceFrame& source : sources) {
    std::string text;
    const std::string_view name = source.inlined            ? source.function
                                  : place.symbol != nullptr ? place.symbol->name()
                                                            : "";
    // perf does not mark a function that is inlined into one of the same name.
    const bool inlined = source.inlined && name != place.symbol->name();
    if (!inlined) {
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
    if (inlined) text += " (inlined)";
    texts.push_back({std::move(text), std::ranges::count(layout.style.stop_at, name) != 0});
  }
  return texts;
}

}  // namespace ptscript::print
