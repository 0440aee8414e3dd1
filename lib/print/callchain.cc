#include "print/callchain.h"

#include <algorithm>

#include "print/digits.h"
#include "print/records/spelling.h"

namespace ptscript::print {

namespace {

std::string signing_text(const unwind::Signing& signing) {
  std::string text =
      signing.state == unwind::Signing::State::kWithSp ? " [signed with SP" : " [signed with SP and PC";
  if (signing.address != 0) append(text, " at {:x}", signing.address);
  return text + ']';
}

constexpr size_t kStride = 32;

// It copies whole strides, so `text` must be readable that far past its end.
[[gnu::always_inline]] inline void append_frame(TextBuffer& out, uint64_t address, std::string_view text) {
  char* const start = out.claim(2 + kAddressWidth + text.size() + kStride);
  start[0] = '\n';
  start[1] = '\t';
  char* const to = put_address(start + 2, address);
  if (text.size() > 4 * kStride) {
    text.copy(to, text.size());
  } else {
    for (size_t done = 0; done < text.size(); done += kStride) std::memcpy(to + done, &text[done], kStride);
  }
  out.commit(to + text.size());
}

}  // namespace

samples::Callchains& CallchainPrinter::chains(const Layout& layout) {
  return chains_ ? *chains_ : chains_.emplace(layout.session, layout.style.max_stack);
}

void CallchainPrinter::append(TextBuffer& out, const samples::Sample& sample, const Layout& layout) {
  const bool unmerged = sample.record != nullptr && sample.past->callchain.empty();
  append_frames(out, chains(layout).of(sample), layout,
                unmerged ? sample.record->as<recording::Sample>()->deferred_cookie() : std::nullopt);
}

void CallchainPrinter::append_deferred(std::string& out, const recording::DeferredCallchain& deferred,
                                       const machine::ThreadView& thread, const Layout& layout) {
  print::append(out, "DEFERRED CALLCHAIN [cookie: {:x}]", deferred.cookie);
  if (layout.shows_callchain) {
    deferred_.clear();
    append_frames(deferred_, chains(layout).of(deferred.callchain, thread), layout, std::nullopt);
    out += deferred_.text();
  }
  out += '\n';
}

void CallchainPrinter::append_frames(TextBuffer& out, std::span<const samples::Frame> frames,
                                     const Layout& layout, std::optional<uint64_t> cookie) {
  // The texts are all sought before any is read, so that the waits for memory overlap.
  chain_.clear();
  for (const samples::Frame& frame : frames) {
    const auto* text = reinterpret_cast<const char*>(chain_.emplace_back(text_of(frame, layout)));
    __builtin_prefetch(text);
    __builtin_prefetch(text + 64);
  }
  auto next = chain_.begin();
  for (const samples::Frame& frame : frames) {
    const Text* const innermost = *next++;
    const bool is_absolute = frame.region == nullptr || layout.style.dialect.callchain_addresses;
    const uint64_t shown = frame.address - (is_absolute ? 0 : frame.region->bias);
    if (frame.address == cookie) {
      std::string text = layout.fields.has(Field::kSym) ? " (cookie)" : "";
      if (layout.fields.has(Field::kDso)) append_dso(text, {}, layout);
      append_frame(out, shown, {});
      out.append(text);
      continue;
    }
    for (const Text* text = innermost; text != nullptr; text = text->outer) {
      append_frame(out, shown, text->text());
      if (layout.style.verbose && text->outer == nullptr &&
          frame.signing.state != unwind::Signing::State::kUnsigned)
        out.append(signing_text(frame.signing));
      if (text->ends_chain) return out.append("\n");
    }
  }
  out.append("\n");
}

[[gnu::always_inline]] inline const CallchainPrinter::Text* CallchainPrinter::text_of(
    const samples::Frame& frame, const Layout& layout) {
  const binary::Image* image = frame.region != nullptr ? frame.region->image : nullptr;
  const uint64_t offset = image != nullptr ? frame.address - frame.region->bias : 0;
  const Text*& known = known_.at(image, offset, layout);
  if (known == nullptr)
    known = make_texts({image, offset, image != nullptr ? image->symbol_at(offset) : nullptr}, layout);
  return known;
}

// Returns the innermost.
const CallchainPrinter::Text* CallchainPrinter::make_texts(const Place& place, const Layout& layout) {
  std::vector<binary::SourceFrame> sources;
  if (layout.style.inlines && place.symbol != nullptr && place.has_source(layout.style))
    sources = place.image->source_at(place.offset);
  if (sources.empty()) sources.emplace_back();
  std::ranges::reverse(sources);
  const Text* outer = nullptr;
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
    Text* const made = new (texts_.allocate(sizeof(Text) + text.size() + kStride, alignof(Text)))
        Text{outer, static_cast<uint32_t>(text.size()), std::ranges::contains(layout.style.stop_at, name)};
    text.copy(reinterpret_cast<char*>(made + 1), text.size());
    outer = made;
  }
  return outer;
}

}  // namespace ptscript::print
