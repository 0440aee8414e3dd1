#include "print/columns.h"

#include "print/places.h"
#include "print/records/spelling.h"

namespace ptscript::print {

void write_call_indent(const Line& line) {
  const Fields fields = line.layout.fields;
  if (fields.has(Field::kDso) && !fields.has_any({Field::kIp, Field::kAddr})) {
    line.out += '(';
    append_dso_name(line.out, {line.sample.site->image}, line.layout, false);
    line.out += ")\t";
  }
  const size_t start = line.out.size();
  const auto [function, address] = samples::function_of(line.sample);
  line.out.append(line.sample.past->indent, ' ');
  if (function != nullptr) {
    line.out += function->name();
  } else if (address != 0) {
    append(line.out, "{:16x}", address);
  }
  line.out.resize(std::max(line.out.size(), start + line.sample.past->width), ' ');
}

void write_addr(const Line& line) {
  append(line.out, "{:16x}", line.sample.addr);
  if (line.sample.source->addr_is_code()) append_names(line.out, Place::of(*line.sample.target), line.layout);
}

void write_ipc(const Line& line) {
  const samples::Past* past = line.sample.past;
  if (past == nullptr || past->cycles == 0 || past->instructions == 0) return;
  const uint32_t hundredths = past->instructions * 100 / past->cycles;
  append(line.out, " \t IPC: {}.{:02} ({}/{}) ", hundredths / 100, hundredths % 100, past->instructions,
         past->cycles);
}

}  // namespace ptscript::print
