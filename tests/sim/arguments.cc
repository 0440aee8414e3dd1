#include "arguments.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace ptscript::sim {
namespace {

uint64_t parse_digits(std::string_view digits, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end()) fail("'{}' is neither a number nor a label", digits);
  return value;
}

}  // namespace

std::vector<std::string> split(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  for (size_t start = 0; (start = text.find_first_not_of(separators, start)) != std::string_view::npos;) {
    parts.emplace_back(text.substr(start, text.find_first_of(separators, start) - start));
    start += parts.back().size();
  }
  return parts;
}

std::string from_hex(std::string_view digits) {
  if (digits.size() % 2 != 0) fail("'{}' has an odd number of digits", digits);
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 2) bytes += char(parse_digits(digits.substr(i, 2), 16));
  return bytes;
}

bool Arguments::flag(std::string_view name) { return std::erase(words_, name) != 0; }

std::optional<std::string> Arguments::text(std::string_view name) {
  const std::string prefix = std::string(name) + '=';
  for (auto word = words_.begin(); word != words_.end(); ++word) {
    if (!word->starts_with(prefix)) continue;
    std::string value = word->substr(prefix.size());
    words_.erase(word);
    return value;
  }
  return std::nullopt;
}

uint64_t Arguments::number(std::string_view name, uint64_t fallback) {
  const std::optional<std::string> value = text(name);
  return value ? evaluate(*value) : fallback;
}

std::vector<uint64_t> Arguments::numbers(std::string_view name) {
  std::vector<uint64_t> values;
  for (const std::string& item : split(text(name).value_or(""), ",")) values.push_back(evaluate(item));
  return values;
}

size_t Arguments::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::optional<std::string> value = text(name);
  if (!value) return 0;
  const auto* found = std::find(choices.begin(), choices.end(), *value);
  if (found == choices.end()) fail("{} cannot be '{}'", name, *value);
  return found - choices.begin();
}

std::string Arguments::next() {
  if (empty()) fail("an argument is missing");
  std::string word = std::move(words_.front());
  words_.erase(words_.begin());
  return word;
}

void Arguments::finish() const {
  if (!empty()) fail("unexpected '{}'", words_.front());
}

uint64_t Arguments::evaluate(std::string_view expression) const {
  if (const size_t sign = expression.find_last_of("+-"); sign != std::string_view::npos) {
    const uint64_t left = sign == 0 ? 0 : evaluate(expression.substr(0, sign));
    const uint64_t right = evaluate(expression.substr(sign + 1));
    return expression[sign] == '+' ? left + right : left - right;
  }
  if (labels_ != nullptr) {
    if (const auto label = labels_->find(expression); label != labels_->end()) return label->second;
  }
  std::string digits(expression);
  std::erase(digits, '_');
  return digits.starts_with("0x") ? parse_digits(digits.substr(2), 16) : parse_digits(digits, 10);
}

}  // namespace ptscript::sim
