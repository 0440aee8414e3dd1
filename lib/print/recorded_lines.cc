#include "print/recorded_lines.h"

#include <algorithm>

namespace ptscript::print {
namespace {

// A long record, such as one with a stack, stays where it was read. But a page that has few of the samples
// must not hold on to the buffers of them all.
constexpr size_t kLongRecord = 1024;
constexpr size_t kMostBuffers = 8;

// It has the registers and the innermost frames.
void prefetch_head(const uint8_t* record) {
  for (size_t at = 0; at < kLongRecord; at += 64) __builtin_prefetch(record + at);
}

// A worker on another core read this memory last. Taking it back line by line, as the stores come, would cost
// more than all else that is done for a sample.
void claim_ahead(const void* written, size_t size) {
  constexpr size_t kDistance = 2048;
  for (size_t at = kDistance; at < kDistance + size; at += 64) {
    const uintptr_t line = reinterpret_cast<uintptr_t>(written) + at;
#ifdef __x86_64__
    asm("prefetchw (%0)" : : "r"(line));  // compilers use it only if told of the processor, but all accept it
#else
    __builtin_prefetch(reinterpret_cast<const void*>(line), 1);
#endif
  }
}

}  // namespace

const uint8_t* RecordedLines::keep_bytes(const recording::Record& record) {
  if (record.bytes.size() >= kLongRecord && record.buffer != nullptr) {
    const bool is_held = std::ranges::count(buffers_, *record.buffer) != 0;
    if (!is_held && buffers_.size() < kMostBuffers) buffers_.push_back(*record.buffer);
    if (is_held || buffers_.back() == *record.buffer) return record.bytes.data();
  }
  void* const copy = memory_.allocate_bytes(record.bytes.size(), 8);
  claim_ahead(copy, record.bytes.size());
  return static_cast<const uint8_t*>(std::memcpy(copy, record.bytes.data(), record.bytes.size()));
}

void RecordedLines::add(const samples::Sample& sample, const samples::Past* past) {
  code::Instruction* instruction = nullptr;
  if (sample.instruction != nullptr) {
    instruction = memory_.new_object<code::Instruction>();
    instruction->raw = sample.instruction->raw;
    instruction->size = sample.instruction->size;
    instruction->mode = sample.instruction->mode;
  }
  const recording::Record& record = *sample.record;
  const uint8_t* const bytes = keep_bytes(record);
  kept_.push_back({sample.source,
                   record.event,
                   past,
                   instruction,
                   sample.time,
                   sample.past->shown_time,
                   sample.period,
                   sample.ip,
                   sample.addr,
                   {sample.site->image, sample.site->offset},
                   {sample.target->image, sample.target->offset},
                   sample.indent,
                   bytes,
                   static_cast<uint32_t>(record.bytes.size()),
                   record.misc,
                   record.as<recording::Sample>()->order == std::endian::big});
  claim_ahead(&kept_.back(), sizeof(Kept));
}

void RecordedLines::print(size_t count, const trace::Context& context, Printer& printer) {
  for (const Kept& kept : std::span(kept_).subspan(std::exchange(next_, next_ + count), count)) {
    record_.misc = kept.misc;
    record_.bytes = {kept.bytes, kept.size};
    record_.event = kept.event;
    if (&kept != &kept_.back() && (&kept)[1].size >= kLongRecord) prefetch_head((&kept)[1].bytes);
    if (printer.shows_body(*kept.source))
      recording::read_body(record_, kept.is_big_endian ? std::endian::big : std::endian::little);
    const code::Site site{kept.site.offset, kept.site.image}, target{kept.target.offset, kept.target.image};
    no_past_.shown_time = kept.shown_time;
    sample_.source = kept.source;
    sample_.context = &context;
    sample_.time = kept.time;
    sample_.period = kept.period;
    sample_.ip = kept.ip;
    sample_.addr = kept.addr;
    sample_.site = &site;
    sample_.target = &target;
    sample_.indent = kept.indent;
    sample_.instruction = kept.instruction;
    sample_.record = &record_;
    sample_.past = kept.past != nullptr ? kept.past : &no_past_;
    printer.print_recorded(sample_);
  }
}

void RecordedLines::clear() {
  kept_.clear();
  buffers_.clear();
  next_ = 0;
}

}  // namespace ptscript::print
