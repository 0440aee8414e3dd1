#include "print/columns.h"

#include "print/places.h"
#include "print/records/spelling.h"
#include "samples/accesses.h"

namespace ptscript::print {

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
