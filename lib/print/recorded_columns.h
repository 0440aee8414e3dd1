// The writers of the fields that only a sample record has. See field_table.cc.
#pragma once

#include "print/layout.h"

namespace ptscript::print {

void write_data_source(const Line& line);
void write_weight(const Line& line);
void write_instruction_latency(const Line& line);
void write_retire_latency(const Line& line);
void write_cgroup(const Line& line);
void write_interrupt_registers(const Line& line);
void write_user_registers(const Line& line);
void write_bpf_output(const Line& line);
void write_physical_address(const Line& line);
void write_data_page_size(const Line& line);
void write_code_page_size(const Line& line);

// Works out what those fields take from earlier lines. It sees the samples that are printed, in order.
class RecordedPast {
 public:
  static bool is_needed(const Layout& layout) {
    return layout.fields.has_any({Field::kTrace, Field::kDataSrc});
  }
  // Null if the sample has it all. The result lasts until the next call.
  const samples::Past* of(const samples::Sample& sample, const Layout& layout);

 private:
  samples::Past past_;
  uint64_t last_source_ = 0;
  uint32_t source_width_ = 0;
};

}  // namespace ptscript::print
