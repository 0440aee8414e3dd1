// Formats samples. Nearly all of a line has been seen before: its prefix is the last line's, and the names
// of its two addresses are fixed for those places in the code. Each is made once and kept, so that a line
// is a few copies and two hexadecimal numbers.
#pragma once

#include <array>
#include <cstring>
#include <memory_resource>

#include "base/output.h"
#include "print/callchain.h"
#include "print/digits.h"
#include "print/flags.h"
#include "print/prefix.h"

namespace ptscript::print {

// One for each thread. The text that it keeps at Sites is shared, so all printers must last as long as any
// of them is in use.
class Printer {
 public:
  explicit Printer(const std::vector<Layout>& layouts) : layouts_(layouts) {}

  void begin(TextBuffer& out) {
    out_ = &out;
    context_ = nullptr;  // a batch may have been used again
  }

  static void prefetch(const code::Site& site) { __builtin_prefetch(&site.text); }

  [[gnu::always_inline]] void print(const samples::Sample& sample) {
    if (sample.source != source_ || sample.context != context_ || sample.record != nullptr) [[unlikely]] {
      select_prefix(copy_of(sample));
    } else if (sample.time != time_ || sample.period != period_ || sample.past != nullptr) {
      time_ = sample.time;
      period_ = sample.period;
      if (!prefix_->update(sample.past != nullptr ? sample.past->shown_time : time_, period_))
        select_prefix(copy_of(sample));
    }
    const Shape shape = shape_;
    if (shape.hidden) return;

    const Text* names = shape.ip ? text_at(*sample.site, shape.parts) : no_text_.data();
    const Text* target = shape.target ? text_at(*sample.target, shape.parts & kNames) : no_text_.data();
    char* at = out_->claim(prefix_->size() + names->names + target->names + kFixedRoom);
    at = put(at, prefix_->data(), prefix_->size());
    if (shape.flags) at = put_flags(at, sample.flags);
    if (shape.lead) [[unlikely]]
      at = write_slot(at, Slot::kLead, copy_of(sample), names->names + target->names);
    if (shape.ip) {
      *at = ' ';
      at = put(put_address(at + 1, sample.ip), names->data(), names->names);
    }
    if (shape.target) {
      std::memcpy(at, " => ", 4);
      at = put(put_address(at + 4, sample.addr), target->data(), target->names);
    }
    if (shape.more) {
      if (shape.middle && shape.branch) [[unlikely]]
        at = write_slot(at, Slot::kMiddle, copy_of(sample));
      at = put_checked(at, names->data() + names->names, names->line);
      if (shape.middle && !shape.branch) [[unlikely]]
        at = write_slot(at, Slot::kMiddle, copy_of(sample));
      if (shape.instruction) {
        const Text* text = instruction_text(sample.instruction, sample.ip);
        at = put_checked(at, text->data() + text->names + text->line, text->instruction);
      }
      if (shape.tail) [[unlikely]]
        at = write_slot(at, Slot::kTail, copy_of(sample));
    }
    *at++ = '\n';
    if (shape.below) [[unlikely]]
      at = write_slot(at, Slot::kBelow, copy_of(sample));
    out_->commit(at);
  }

 private:
  enum Part : uint8_t { kNames = 1, kLine = 2, kInstruction = 4 };

  // The text for a place. Its parts follow it in memory, one after the other.
  struct Text {
    uint32_t names = 0;
    uint32_t line = 0;
    uint16_t instruction = 0;
    uint8_t parts = 0;
    bool absolute = false;  // the instruction's text holds only at `ip`
    uint64_t ip = 0;

    const char* data() const { return reinterpret_cast<const char*>(this + 1); }
  };

  // What the printer needs to know of a layout, in a form that fits in registers.
  struct Shape {
    bool hidden, flags, lead, ip, target, more, middle, branch, instruction, tail, below, keeps;
    uint8_t parts;
  };

  static constexpr size_t kStride = 64;
  // For flags, addresses, punctuation, and what put() writes past the end.
  static constexpr size_t kFixedRoom = 4 * kStride;

  // Passing the sample itself to a function that is not inlined would force it into memory on every line.
  static samples::Sample copy_of(const samples::Sample& sample) { return sample; }

  // Copies in whole strides, so it reads and writes past both ends.
  [[gnu::always_inline]] static char* put(char* to, const char* from, size_t size) {
    std::memcpy(to, from, kStride);
    for (size_t done = kStride; done < size; done += kStride) std::memcpy(to + done, from + done, kStride);
    return to + size;
  }
  [[gnu::always_inline]] char* put_checked(char* at, const char* from, size_t size) {
    if (size == 0) return at;
    out_->commit(at);
    return put(out_->claim(size + kFixedRoom), from, size);
  }
  [[gnu::always_inline]] char* put_flags(char* at, code::Flags flags) {
    const FlagsText& text = flags_[(flags ^ flags >> 7) % flags_.size()];
    if (text.flags != flags) [[unlikely]]
      spell_flags(flags);
    std::memcpy(at, text.text.data(), text.text.size());
    return at + text.text.size();
  }

  [[gnu::always_inline]] const Text* text_at(const code::Site& site, uint8_t parts) {
    if (parts == 0) return no_text_.data();
    const auto* text = static_cast<const Text*>(site.text.load(std::memory_order_acquire));
    if (text != nullptr && (text->parts & parts) == parts && shape_.keeps) [[likely]]
      return text;
    return make_text(site, parts, nullptr, 0);
  }
  [[gnu::always_inline]] const Text* instruction_text(const code::Instruction* instruction, uint64_t ip) {
    if (instruction != nullptr && shape_.keeps) [[likely]] {
      const auto* text = static_cast<const Text*>(instruction->site.text.load(std::memory_order_acquire));
      if (text != nullptr && (text->parts & kInstruction) != 0 && (!text->absolute || text->ip == ip))
          [[likely]]
        return text;
    }
    return make_text(instruction != nullptr ? instruction->site : no_site_, kInstruction, instruction, ip);
  }

  void select_prefix(const samples::Sample& sample);
  void spell_flags(code::Flags flags);
  const Text* make_text(const code::Site& site, uint8_t parts, const code::Instruction* instruction,
                        uint64_t ip);
  // Returns the new end, which has `room` and kFixedRoom after it.
  char* write_slot(char* at, Slot slot, const samples::Sample& sample, size_t room = 0);

  struct FlagsText {
    uint32_t flags = ~0U;
    std::array<char, kFlagsColumnWidth> text{};
  };

  TextBuffer* out_ = nullptr;
  const samples::Source* source_ = nullptr;
  const trace::Context* context_ = nullptr;
  uint64_t time_ = 0;
  uint64_t period_ = 0;
  Prefix* prefix_ = nullptr;
  Shape shape_{};

  const Layout* layout_ = nullptr;

  const std::vector<Layout>& layouts_;
  std::array<Prefix, 256> prefixes_;
  std::array<FlagsText, 256> flags_;
  std::pmr::monotonic_buffer_resource kept_texts_;
  std::array<std::vector<Text>, 4> passing_texts_;  // a line has three at most
  size_t passing_count_ = 0;
  std::array<Text, 2 + kStride / sizeof(Text)> no_text_{};
  code::Site no_site_;
  std::string scratch_;
  CallchainPrinter callchains_;
};

}  // namespace ptscript::print
