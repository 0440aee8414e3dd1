// Formats samples. Nearly all of a line has been seen before: its prefix is the last line's, and the names
// of its two addresses are fixed for those places in the code. Each is made once and kept, so that a line
// is a few copies and two hexadecimal numbers.
#pragma once

#include <array>
#include <cstring>

#include "base/arena.h"
#include "base/output.h"
#include "print/callchain.h"
#include "print/digits.h"
#include "print/flags.h"
#include "print/place_table.h"
#include "print/prefix.h"
#include "print/shape.h"
#include "print/stream_prefixes.h"

namespace ptscript::print {

// One for each thread. The text that it keeps at Sites is shared, so all printers must last as long as any
// of them is in use.
class Printer : Shapes {
 public:
  explicit Printer(const std::vector<Layout>& layouts);

  void begin(TextBuffer& out) {
    out_ = &out;
    context_ = nullptr;  // a batch may have been used again
  }
  // Makes it ready for print_usual, and returns the shape of those lines. `usual` may be null.
  Shape begin_runs(const samples::Source* usual, const trace::Trace& trace);

  // A line waits mostly for memory: for its two Sites, and then for their text. This asks for both early, if
  // lines like the last one have them. To ask for a text that is not there would cost a walk of the page
  // tables.
  [[gnu::always_inline]] void prefetch(Shape known, const trace::Step& soon, const trace::Step& later) const {
    const Shape shape = known != kUnknown ? known : shape_;
    if ((shape & (kNames | kLine | kFunction)) == 0) return;
    __builtin_prefetch(&later.from->text);
    if ((shape & kIp) != 0) prefetch_text(*soon.from);
    if ((shape & (kTarget | kFunction)) == 0) return;
    __builtin_prefetch(&later.to->text);
    prefetch_text(*soon.to);
  }

  // For a sample of the usual source that depends on no other. `known` is its shape, or kUnknown.
  [[gnu::always_inline]] void print_usual(Shape known, const samples::Sample& sample, size_t stream,
                                          uint64_t tsc) {
    const Prefix& prefix = stream_prefixes_.of(stream, *sample.context, tsc);
    known != kUnknown ? write_line(known, sample, prefix, sample.time)
                      : write_any_line(copy_of(sample), prefix);
  }
  // For any other that comes among those.
  [[gnu::always_inline]] void print_unusual(const samples::Sample& sample) {
    print(sample);
    if (usual_ != nullptr) select_source(*usual_);
  }
  [[gnu::always_inline]] void print(const samples::Sample& sample) {
    if (sample.source != source_ || sample.context != context_ || sample.record != nullptr ||
        !prefix_->fits(shown_time_of(sample), sample.period)) [[unlikely]] {
      select_prefix(copy_of(sample));
    }
    as_constant<kOfBranches, kOfCalls>(shape_, [&](auto known) __attribute__((always_inline)) {
      if (known != kUnknown) return write_line(known, sample, *prefix_, shown_time_of(sample));
      write_any_line(copy_of(sample), *prefix_);
    });
  }
  // The same, without the copies that it makes for the sake of a trace's lines.
  void print_recorded(const samples::Sample& sample) {
    select_prefix(sample);
    write_any_line(sample, *prefix_);
  }
  // Whether the lines of a source show anything of a record's body but what a Sample has.
  bool shows_body(const samples::Source& source) const {
    const Layout& layout = layouts_[source.index];
    return layout.shows_callchain ||
           std::ranges::any_of(layout.writers, [](const auto& slot) { return !slot.empty(); });
  }

 private:
  // The text for a place. Its parts follow it in memory, one after the other.
  struct Text {
    uint32_t names = 0;
    uint32_t line = 0;
    uint32_t function = 0;
    uint16_t instruction = 0;
    uint8_t parts = 0;
    bool absolute = false;  // the instruction's text holds only at one address, which follows it

    const char* data() const { return reinterpret_cast<const char*>(this + 1); }
    const char* instruction_data() const { return data() + names + line + function; }
    bool holds_at(uint64_t ip) const {
      return !absolute || std::memcmp(instruction_data() + instruction, &ip, sizeof ip) == 0;
    }
  };

  struct FileText {
    const Layout* layout = nullptr;
    const binary::Image* image = nullptr;
    size_t size = 0;
    std::string text;  // with room to read past its end
  };

  static constexpr size_t kStride = 32;
  static constexpr size_t kLeastCopy = 3 * kStride;
  // For flags, addresses, punctuation, and what put() writes past the end.
  static constexpr size_t kFixedRoom = 256;

  static uint64_t shown_time_of(const samples::Sample& sample) {
    return sample.past != nullptr ? sample.past->shown_time : sample.time;
  }

  [[gnu::always_inline]] void write_line(const Shape shape, const samples::Sample& sample,
                                         const Prefix& prefix, uint64_t shown_time) {
    const auto has = [shape](Shape bits) { return (shape & bits) != 0; };
    if (has(kHidden)) return;
    const Text* own =
        has(kIp) && has(kNames | kLine) ? text_at(*sample.site, shape, shape & (kNames | kLine)) : nullptr;
    const Text* target = has(kTarget) && has(kNames) ? text_at(*sample.target, shape, kNames) : nullptr;
    const size_t own_size = has(kIp) && has(kNames) ? own->names : 0;
    const size_t target_size = has(kTarget) && has(kNames) ? target->names : 0;
    TextBuffer& out = *out_;

    char* at = out.claim(prefix.size() + own_size + target_size + kFixedRoom);
    prefix.put_nanoseconds(std::exchange(at, put(at, prefix.data(), prefix.size())), shown_time);
    if (has(kFlags)) at = put_flags(at, sample.flags);
    if (has(kFile)) at = put_file(at, sample.site->image);
    if (has(kFunction)) at = put_function(at, sample, shape, own_size + target_size);
    if (has(kLead)) at = write_slot(at, Slot::kLead, copy_of(sample), own_size + target_size);
    if (has(kIp)) {
      *at = ' ';
      at = put_address(at + 1, sample.ip);
      if (has(kNames)) at = put(at, own->data(), own_size);
    }
    if (has(kTarget)) {
      std::memcpy(at, " => ", 4);
      at = put_address(at + 4, sample.addr);
      if (has(kNames)) at = put(at, target->data(), target_size);
    }
    if (has(kMiddle) && has(kIsBranch)) at = write_slot(at, Slot::kMiddle, copy_of(sample));
    if (has(kLine)) at = put_checked(at, own->data() + own->names, own->line);
    if (has(kMiddle) && !has(kIsBranch)) at = write_slot(at, Slot::kMiddle, copy_of(sample));
    if (has(kInstruction)) {
      const Text* text = instruction_text(sample.instruction, sample.ip, shape);
      at = put_checked(at, text->instruction_data(), text->instruction);
    }
    if (has(kTail)) at = write_slot(at, Slot::kTail, copy_of(sample));
    *at++ = '\n';
    if (has(kBelow)) at = write_slot(at, Slot::kBelow, copy_of(sample));
    out.commit(at);
  }
  void write_any_line(const samples::Sample& sample, const Prefix& prefix);

  [[gnu::always_inline]] static void prefetch_text(const code::Site& site) {
    const auto text = reinterpret_cast<uintptr_t>(site.text.load(std::memory_order_relaxed));
    __builtin_prefetch(reinterpret_cast<const void*>(text));
    __builtin_prefetch(reinterpret_cast<const void*>(text + 64));
  }

  // Passing the sample itself to a function that is not inlined would force it into memory on every line.
  static samples::Sample copy_of(const samples::Sample& sample) { return sample; }

  // Copies whole strides, and at least `least` bytes, so it reads and writes past both ends.
  [[gnu::always_inline]] static char* put(char* to, const char* from, size_t size,
                                          size_t least = kLeastCopy) {
    // Clang heeds the alignment only in this place.
    using Stride [[gnu::aligned(1), gnu::may_alias]] = char __attribute__((vector_size(kStride)));
    size_t done = 0;
    const auto copy = [&] {
      *reinterpret_cast<Stride*>(to + done) = *reinterpret_cast<const Stride*>(from + done);
    };
    for (; done < least; done += kStride) copy();
    for (; done < size; done += kStride) copy();
    return to + size;
  }
  [[gnu::always_inline]] char* put_checked(char* at, const char* from, size_t size) {
    out_->commit(at);
    return put(out_->claim(size + kFixedRoom), from, size, kStride);
  }
  [[gnu::always_inline]] char* put_flags(char* at, code::Flags flags) {
    const FlagsText& text = flags_[(flags ^ flags >> 7) % flags_.size()];
    if (text.flags != flags) [[unlikely]]
      spell_flags(flags);
    std::memcpy(at, text.text.data(), text.text.size());
    return at + text.text.size();
  }

  [[gnu::always_inline]] char* put_file(char* at, const binary::Image* image) {
    FileText& file = files_[reinterpret_cast<uintptr_t>(image) * 0x9e3779b97f4a7c15 >> 56];
    if (file.image != image || file.layout != layout_) [[unlikely]]
      spell_file(file, image);
    out_->commit(at);
    return put(out_->claim(file.size + kFixedRoom), file.text.data(), file.size, 2 * kStride);
  }
  // The column is mostly spaces, so it is laid down as those, and the name is written over them.
  [[gnu::always_inline]] char* put_function(char* at, const samples::Sample& sample, Shape shape,
                                            size_t room) {
    static constexpr auto kSpaces = [] {
      std::array<char, kLeastCopy> spaces{};
      spaces.fill(' ');
      return spaces;
    }();
    const auto [site, address] = samples::function_of(sample);
    out_->commit(at);
    at = out_->claim(sample.indent.width + room + kFixedRoom);
    char* const end = at + sample.indent.width;
    for (char* part = at; part < end; part += kLeastCopy) put(part, kSpaces.data(), 0);
    at += sample.indent.before;
    const Text* text = site != nullptr ? text_at(*site, shape, kFunction) : nullptr;
    if (text != nullptr && text->function != 0) {
      put(put(at, text->data() + text->names + text->line, text->function, 2 * kStride), kSpaces.data(), 0,
          2 * kStride);
    } else if (address != 0) {
      put_address(at, address);
    }
    return end;
  }

  [[gnu::always_inline]] const Text* text_at(const code::Site& site, Shape shape, uint8_t parts) {
    const auto* text = static_cast<const Text*>(site.text.load(std::memory_order_acquire));
    if ((shape & kKeeps) != 0 && text != nullptr && (text->parts & parts) == parts) [[likely]]
      return text;
    return (shape & kKeeps) != 0 ? make_text(site, parts, nullptr, 0) : recorded_text(site, parts);
  }
  [[gnu::always_inline]] const Text* instruction_text(const code::Instruction* instruction, uint64_t ip,
                                                      Shape shape) {
    if (instruction != nullptr && (shape & kKeeps) != 0) [[likely]] {
      const auto* text = static_cast<const Text*>(instruction->site.text.load(std::memory_order_acquire));
      if (text != nullptr && (text->parts & kInstruction) != 0 && text->holds_at(ip)) [[likely]]
        return text;
    }
    return make_text(instruction != nullptr ? instruction->site : no_site_, kInstruction, instruction, ip);
  }

  void select_source(const samples::Source& source) {
    if (std::exchange(source_, &source) == &source) return;
    layout_ = &layouts_[source.index];
    shape_ = shapes_[source.index];
    context_ = nullptr;
  }
  void select_prefix(const samples::Sample& sample);
  void spell_flags(code::Flags flags);
  void spell_file(FileText& file, const binary::Image* image) const;
  const Text* make_text(const code::Site& site, uint8_t parts, const code::Instruction* instruction,
                        uint64_t ip);
  const Text* recorded_text(const code::Site& site, uint8_t parts);
  // Returns the new end, which has `room` and kFixedRoom after it.
  char* write_slot(char* at, Slot slot, const samples::Sample& sample, size_t room = 0);

  struct FlagsText {
    uint32_t flags = ~0U;
    std::array<char, kFlagsColumnWidth> text{};
  };

  TextBuffer* out_ = nullptr;
  const samples::Source* source_ = nullptr;
  const trace::Context* context_ = nullptr;
  const Prefix* prefix_ = nullptr;  // for those two
  Shape shape_ = 0;
  const Layout* layout_ = nullptr;
  const samples::Source* usual_ = nullptr;

  const std::vector<Layout>& layouts_;
  std::vector<Shape> shapes_;
  StreamPrefixes stream_prefixes_;
  std::array<Prefix, 256> prefixes_;
  std::array<FlagsText, 256> flags_;
  std::array<FileText, 256> files_;
  Arena kept_texts_;
  PlaceTable<Text> recorded_texts_;
  std::array<std::vector<Text>, 4> passing_texts_;  // a line has no more
  size_t passing_count_ = 0;

  code::Site no_site_;
  std::string scratch_;
  CallchainPrinter callchains_;
};

}  // namespace ptscript::print
