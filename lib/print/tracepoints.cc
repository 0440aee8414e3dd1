#include "print/tracepoints.h"

#include <event-parse.h>

#include "base/messages.h"
#include "base/workers.h"
#include "print/layout.h"
#include "samples/recorded.h"

namespace ptscript::print {
namespace {

constexpr size_t kMostRemembered = 1 << 14;

// Empty if the sample has nothing to print.
Bytes raw_of(const samples::Sample& sample) {
  const Bytes raw = sample.record != nullptr ? sample.record->as<recording::Sample>()->raw : Bytes();
  return raw.size() >= 2 ? raw : Bytes();
}

// As much of that stretch as there is.
Bytes part_of(Bytes raw, size_t offset, size_t size) {
  raw = raw.subspan(std::min(offset, raw.size()));
  return raw.first(std::min(size, raw.size()));
}

[[gnu::always_inline]] inline uint64_t number_in(Bytes bytes, std::endian order) {
  ByteReader reader(bytes, "a field", order);
  if (bytes.size() >= 4) return bytes.size() == 8 ? reader.u64() : reader.u32();
  return bytes.size() == 2 ? reader.u16() : reader.u8();
}

}  // namespace

TracepointPrinter::TracepointPrinter(const samples::Session& session)
    : session_(session),
      data_(session.recording().features().tracing_data),
      formats_(size_t{UINT16_MAX} + 1),
      memories_(session.jobs()),
      library_(data_) {
  library_.prepare_to_print();
  tep_set_function_resolver(library_.handle(), name_function, this);
}

char* TracepointPrinter::name_function(void* self, unsigned long long* address, char** module) {
  auto& printer = *static_cast<TracepointPrinter*>(self);
  const machine::ThreadView kernel{.kernel = printer.session_.machine().kernel().latest()};
  const machine::Region* region = samples::region_of(kernel, *address, recording::CpuMode::kKernel);
  const binary::Symbol* symbol =
      region != nullptr ? region->image->symbol_at(*address - region->bias) : nullptr;
  if (symbol == nullptr) return nullptr;
  *address = symbol->start + region->bias;
  *module = nullptr;
  return printer.function_names_.try_emplace(symbol, symbol->name()).first->second.data();
}

TracepointPrinter::Format TracepointPrinter::compile(uint16_t id) {
  const auto found = data_.formats.find(id);
  if (found == data_.formats.end()) {
    note("the recording has no format for the tracepoint with id {}", id);
    return {};
  }
  const recording::TracingData::Format& file = found->second;
  const std::lock_guard lock(library_mutex_);
  Format format{library_.parse(file.system, file.text)};
  if (format.event == nullptr || format.event->id != id) {
    note("the format of the tracepoint {} is damaged", printable(file.system + ":" + file.name));
    return {};
  }
  // The plugin for the scheduler's events, which are the most recorded of all, looks at one sample alone.
  format.in_order = format.event->handler != nullptr && file.system != "sched";
  if (format.event->handler == nullptr) {
    format.pieces = cut_into_pieces(*format.event, file.text, [&](const std::string& line) -> tep_event* {
      while (spare_id_ != 0 && data_.formats.contains(spare_id_)) spare_id_--;
      if (spare_id_ == 0) return nullptr;
      return library_.parse("piece", fmt::format("name: piece\nID: {}\n{}\nprint fmt: {}\n", spare_id_--,
                                                 fields_in(file.text), line));
    });
  }
  if (format.pieces.empty()) format.pieces.push_back({.event = format.event, .needs_all = true});
  return format;
}

std::string_view TracepointPrinter::prepare(const samples::Sample& sample) {
  const Bytes raw = raw_of(sample);
  if (raw.empty()) return {};
  std::unique_ptr<const Format>& format = formats_[id_of(raw)];
  if (!format) format = std::make_unique<Format>(compile(id_of(raw)));
  if (!format->in_order) return {};
  return prepared_ = ask_library(*format->event, raw, sample.context->cpu, true);
}

void TracepointPrinter::append(std::string& out, const samples::Sample& sample) {
  const Bytes raw = raw_of(sample);
  if (raw.empty()) return;
  const Format& format = *formats_[id_of(raw)];
  if (format.in_order) {
    out.append(sample.past->trace.data(), sample.past->trace.size());
    return;
  }
  Memory& memory = memories_[Workers::current()];
  TextBuffer& line = memory.line;
  line.clear();
  for (const TracePiece& piece : format.pieces) {
    line.append(piece.before);
    if (piece.number) {
      const TraceField& field = piece.fields.front();
      const Bytes bytes = part_of(raw, field.offset, field.size);
      line.commit(piece.number->put(line.claim(NumberFormat::kLongest),
                                    bytes.size() == field.size ? number_in(bytes, data_.order) : 0));
    } else if (piece.event != nullptr) {
      line.append(text_of(piece, raw, &piece == &format.pieces.back(), memory));
    }
  }
  out += line.text();
}

std::string_view TracepointPrinter::text_of(const TracePiece& piece, Bytes raw, bool is_last,
                                            Memory& memory) {
  const ShortKey key = short_key(piece, raw);
  const uint64_t hash =
      (std::bit_cast<uintptr_t>(&piece) + key.words[0] + 31 * key.words[1]) * 0x9e3779b97f4a7c15;
  Recent& recent = memory.recent[(hash >> 54) % memory.recent.size()];
  if (key.piece != nullptr && recent.key == key) return recent.text;

  add_values(memory.key, piece, raw);
  auto known = memory.texts.find(memory.key);
  if (known == memory.texts.end()) {
    if (memory.texts.size() == kMostRemembered) {
      memory.texts.clear();
      memory.recent.fill({});
    }
    known = memory.texts.emplace(memory.key, ask_library(*piece.event, raw, 0, is_last)).first;
  }
  if (key.piece != nullptr) recent = {key, known->second};
  return known->second;
}

TracepointPrinter::ShortKey TracepointPrinter::short_key(const TracePiece& piece, Bytes raw) const {
  ShortKey key{piece.needs_all ? nullptr : &piece};
  size_t used = 0;
  for (const TraceField& field : piece.fields) {
    Bytes bytes = part_of(raw, field.offset, field.size);
    if (field.kind != TraceField::kFixed || bytes.size() != field.size) return {};
    for (size_t size = 0; !bytes.empty(); bytes = bytes.subspan(size)) {
      if (used == key.words.size()) return {};
      size = std::bit_floor(std::min<size_t>(bytes.size(), 8));
      key.words[used++] = number_in(bytes.first(size), data_.order);
    }
  }
  return key;
}

void TracepointPrinter::add_values(std::string& key, const TracePiece& piece, Bytes raw) const {
  const auto add = [&](Bytes bytes) {
    key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  };
  const std::array<uint16_t, 2> head = {static_cast<uint16_t>(piece.event->id),
                                        static_cast<uint16_t>(raw.size())};
  key.assign(reinterpret_cast<const char*>(head.data()), sizeof head);
  if (piece.needs_all) return add(raw);
  for (const TraceField& field : piece.fields) {
    const Bytes bytes = part_of(raw, field.offset, field.size);
    add(bytes);
    if (field.kind == TraceField::kFixed || bytes.size() != field.size) continue;
    // A string goes on to its NUL, whatever length the field claims.
    const uint64_t place = number_in(bytes, data_.order);
    const size_t start =
        (place & 0xffff) + (field.kind == TraceField::kRelative ? field.offset + field.size : 0);
    const Bytes data = part_of(raw, start, place >> 16);
    add(!data.empty() && data.back() == 0 ? data : part_of(raw, start, raw.size()));
  }
}

// Many messages end in a newline, which can forge nothing there.
std::string TracepointPrinter::ask_library(const tep_event& event, Bytes raw, int32_t cpu, bool is_last) {
  const std::lock_guard lock(library_mutex_);
  const std::string text = library_.print(event, raw, cpu);
  if (!is_last || !text.ends_with('\n')) return printable(text);
  return printable(std::string_view(text).substr(0, text.size() - 1)) + '\n';
}

void write_trace(const Line& line) {
  if (line.layout.tracepoints) line.layout.tracepoints->append(line.out, line.sample);
}

}  // namespace ptscript::print
