#pragma once

#include <cstdint>
#include <string>

namespace ptscript::print {

// perf_mem_data_src as a number and in words: "      268100142 |OP LOAD|LVL L1 hit|SNP None|...".
std::string data_source_text(uint64_t source);

}  // namespace ptscript::print
