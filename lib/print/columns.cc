#include "print/columns.h"

#include <algorithm>

#include "print/digits.h"
#include "print/places.h"
#include "print/records/spelling.h"
#include "samples/accesses.h"

namespace ptscript::print {

// The field is mostly spaces, so it is laid down as those, and the names are written over them.
void write_call_indent(const Line& line) {
  const Fields fields = line.layout.fields;
  if (fields.has(Field::kDso) && !fields.has_any({Field::kIp, Field::kAddr})) {
    line.out += '(';
    append_dso_name(line.out, {line.sample.site->image}, line.layout, false);
    line.out += ')';
    line.out += '\t';
  }
  const auto [function, address] = samples::function_of(line.sample);
  const size_t start = line.out.size() + line.sample.past->indent;
  line.out.append(line.sample.past->width, ' ');
  if (function != nullptr) {
    std::ranges::copy(function->name(), &line.out[start]);
  } else if (address != 0) {
    put_address(&line.out[start], address);
  }
}

void write_addr(const Line& line) {
  append(line.out, "{:16x}", line.sample.addr);
  if (line.sample.source->addr_is_code()) append_names(line.out, Place::of(*line.sample.target), line.layout);
}

void write_access(const Line& line) {
  const std::string_view text = line.layout.accesses->at(*line.sample.site);
  if (!text.empty()) append(line.out, " access: {}", text);
}

void write_ipc(const Line& line) {
  const samples::Past* past = line.sample.past;
  if (past == nullptr || past->cycles == 0 || past->instructions == 0) return;
  const uint32_t hundredths = past->instructions * 100 / past->cycles;
  append(line.out, " \t IPC: {}.{:02} ({}/{}) ", hundredths / 100, hundredths % 100, past->instructions,
         past->cycles);
}

}  // namespace ptscript::print
