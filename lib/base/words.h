// The small languages of the command line: lists, numbers, and names out of a table.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ptscript {

// The parts between `separators`, without the white space around them. Empty parts are left out.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = ",");

// The number that all of `text` spells, if it does.
std::optional<uint64_t> to_number(std::string_view text, int base = 10);
// The same, in hexadecimal after "0x" and otherwise in decimal.
inline std::optional<uint64_t> to_either_number(std::string_view text) {
  return text.starts_with("0x") || text.starts_with("0X") ? to_number(text.substr(2), 16) : to_number(text);
}

// "; did you mean 'x'?" if one of `names` is a slip away from `word`, and otherwise nothing.
std::string suggestion(std::string_view word, std::span<const std::string_view> names);

}  // namespace ptscript
