#include "print/recorded_columns.h"

#include <algorithm>

#include "print/data_source.h"
#include "print/records/spelling.h"
#include "print/tracepoints.h"

namespace ptscript::print {
namespace {

// A sample that is made from a trace has zeros.
const recording::Sample& body_of(const samples::Sample& sample) {
  static const recording::Sample kNone;
  return sample.record != nullptr ? *sample.record->as<recording::Sample>() : kNone;
}

void append_registers(const Line& line, const recording::Registers& registers) {
  if (registers.abi == 0) return;
  append(line.out, " ABI:{} ", registers.abi);
  size_t index = 0;
  for (uint64_t mask = registers.mask; mask != 0; mask &= mask - 1) {
    append(line.out, "{:>5}:{:#x} ",
           register_name(line.layout.session.recording().features(), std::countr_zero(mask)),
           registers.values[index++]);
  }
}

void append_page_size(std::string& out, uint64_t size) {
  append(out, " {}", size != 0 ? size_with_unit(size) : "N/A");
}

bool is_visible(uint8_t byte) { return byte >= ' ' && byte <= '~'; }

}  // namespace

void write_data_source(const Line& line) {
  const samples::Past* past = line.sample.past;
  append(line.out, "{:{}}", data_source_text(body_of(line.sample).data_src),
         past != nullptr ? past->data_source_width : 0);
}

void write_weight(const Line& line) { append(line.out, "{:16}", body_of(line.sample).weight); }

void write_instruction_latency(const Line& line) {
  append(line.out, "{:16}", body_of(line.sample).instruction_latency);
}

void write_retire_latency(const Line& line) { append(line.out, "{:16}", body_of(line.sample).weight3); }

void write_cgroup(const Line& line) {
  const std::string_view path = line.layout.session.machine().cgroup(body_of(line.sample).cgroup);
  append(line.out, " {}", path.empty() ? "unknown" : path);
}

void write_interrupt_registers(const Line& line) {
  append_registers(line, body_of(line.sample).interrupt_registers);
}

void write_user_registers(const Line& line) { append_registers(line, body_of(line.sample).user_registers); }

// A hex dump, and then the same as a string if it is one.
void write_bpf_output(const Line& line) {
  constexpr size_t kRow = 8;
  const Bytes raw = body_of(line.sample).raw;
  line.out += '\n';
  for (size_t at = 0; at < raw.size(); at += kRow) {
    const Bytes row = raw.subspan(at, std::min(kRow, raw.size() - at));
    append(line.out, "{:>17} {:04x}:", at == 0 ? "BPF output:" : "", at);
    append_spaced_bytes(line.out, row);
    line.out.append(3 * (kRow - row.size()) + 2, ' ');
    for (const uint8_t byte : row) line.out += is_visible(byte) ? static_cast<char>(byte) : '.';
    line.out.append(kRow - row.size(), ' ');
    line.out += '\n';
  }
  const auto end = std::ranges::find_if_not(raw, is_visible);
  if (end != raw.end() && std::all_of(end, raw.end(), [](uint8_t byte) { return byte == 0; }))
    append(line.out, "{:>17} \"{}\"\n", "BPF string:", std::string(raw.begin(), end));
}

void write_physical_address(const Line& line) { append(line.out, "{:16x}", body_of(line.sample).phys_addr); }

void write_data_page_size(const Line& line) {
  append_page_size(line.out, body_of(line.sample).data_page_size);
}

void write_code_page_size(const Line& line) {
  append_page_size(line.out, body_of(line.sample).code_page_size);
}

const samples::Past* RecordedPast::of(const samples::Sample& sample, const Layout& layout) {
  const std::string_view trace =
      layout.tracepoints ? layout.tracepoints->prepare(sample) : std::string_view();
  const bool has_source = layout.fields.has(Field::kDataSrc);
  if (trace.empty() && !has_source) return nullptr;
  past_ = *sample.past;
  past_.trace = trace;
  if (!has_source) return &past_;
  // The column is as wide as the widest text so far.
  const uint64_t source = body_of(sample).data_src;
  if (std::exchange(last_source_, source) != source || source_width_ == 0)
    source_width_ = std::max<uint32_t>(source_width_, data_source_text(source).size());
  past_.data_source_width = source_width_;
  return &past_;
}

}  // namespace ptscript::print
