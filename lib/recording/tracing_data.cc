#include "recording/tracing_data.h"

#include <charconv>

namespace ptscript::recording {
namespace {

// The rest of the line that starts with `label`.
std::string_view value_of(std::string_view format, std::string_view label) {
  const size_t start = format.find(label);
  if (start == std::string_view::npos) return {};
  format.remove_prefix(start + label.size());
  return format.substr(0, format.find('\n'));
}

void read_formats(ByteReader& reader, std::string_view system, TracingData& data) {
  for (uint32_t count = reader.u32(); count > 0; count--) {
    const std::string_view text = reader.text(reader.u64());
    const std::string_view digits = value_of(text, "\nID: ");
    uint64_t id = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), id).ec != std::errc()) continue;
    data.formats[id] = {std::string(system.substr(0, 127)), std::string(value_of(text, "name: ")),
                        std::string(text)};
  }
}

}  // namespace

void read_tracing_data(ByteReader& reader, TracingData& data) {
  reader.skip(10);    // magic
  reader.c_string();  // version
  data.order = reader.u8() != 0 ? std::endian::big : std::endian::little;
  data.long_size = reader.u8();
  data.page_size = reader.u32();
  reader.c_string();
  data.header_page = reader.text(reader.u64());
  reader.c_string();
  reader.skip(reader.u64());  // header_event
  read_formats(reader, "ftrace", data);
  for (uint32_t count = reader.u32(); count > 0; count--) read_formats(reader, reader.c_string(), data);
  // Older versions end sooner, and a pipe pads the end with zeros.
  if (reader.remaining() >= 4) reader.skip(reader.u32());  // kallsyms
  if (reader.remaining() >= 4) data.strings = reader.text(reader.u32());
  if (reader.remaining() >= 8) data.commands = reader.text(reader.u64());
}

}  // namespace ptscript::recording
