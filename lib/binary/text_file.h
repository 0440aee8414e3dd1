// The text files that hold symbols: kallsyms, modules and perf-PID.map.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace ptscript::binary {

// A whole file, even one in /proc that claims to be empty. Throws an Error if it cannot be read.
std::string read_to_end(const std::string& path);

// Takes the fields of one line, from the left.
class Fields {
 public:
  explicit Fields(std::span<char> line) : rest_(line) {}

  // Both end their result with a NUL, in place. It is empty when nothing is left.
  const char* word();
  const char* rest();
  // With or without 0x.
  std::optional<uint64_t> hex();

 private:
  std::span<char> rest_;  // a NUL follows it
};

// Visits each line that is not blank, without its CR, its LF, or a BOM. Writes NULs into `text`.
void for_each_text_line(std::string& text, const std::function<void(Fields)>& visit);

}  // namespace ptscript::binary
