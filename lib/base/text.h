// Text files, however they were saved.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace ptscript {

inline std::string_view text_of(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// Visits each line, without its LF or CRLF. A lone CR ends a line only in a text that has no LF: elsewhere it
// may be part of a name.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  const char newline = text.contains('\n') ? '\n' : '\r';
  for (text = without_byte_order_mark(text); !text.empty();) {
    const std::string_view line = text.substr(0, text.find(newline));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    visit(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
  }
}

}  // namespace ptscript
