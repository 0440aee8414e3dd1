#include "base/words.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>

namespace ptscript {
namespace {

// Levenshtein's, blind to case.
size_t edit_distance(std::string_view from, std::string_view to) {
  const auto lower = [](char letter) { return std::tolower(static_cast<unsigned char>(letter)); };
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); i++) {
      const size_t replaced = diagonal + (lower(letter) == lower(to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  constexpr std::string_view kSpace = " \t\r\n";
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of(separators));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (const size_t first = part.find_first_not_of(kSpace); first != std::string_view::npos) {
      parts.push_back(part.substr(first, part.find_last_not_of(kSpace) + 1 - first));
    }
  }
  return parts;
}

std::optional<uint64_t> to_number(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> names) {
  const auto distance = [&](std::string_view name) { return edit_distance(word, name); };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || distance(*nearest) > std::min<size_t>(2, word.size() / 2)) return {};
  return "; did you mean '" + std::string(*nearest) + "'?";
}

}  // namespace ptscript
