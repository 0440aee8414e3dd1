// What perf copied from tracefs, laid out as the start of a trace.dat.
#pragma once

#include <bit>
#include <cstdint>
#include <map>
#include <string>

#include "base/byte_reader.h"

namespace ptscript::recording {

struct TracingData {
  // A tracepoint's format file: its fields, and a printf format with C expressions for arguments.
  struct Format {
    std::string system, name, text;
  };

  std::endian order = std::endian::little;
  uint8_t long_size = 8;
  uint32_t page_size = 0;
  std::string header_page;
  std::map<uint64_t, Format> formats;  // by id, which is the config of the event
  std::string strings;                 // printk_formats: the kernel's constant strings, by address
  std::string commands;                // saved_cmdlines
};

// Throws an Error if it is damaged, and leaves in `data` what came before that.
void read_tracing_data(ByteReader& reader, TracingData& data);

}  // namespace ptscript::recording
