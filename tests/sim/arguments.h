#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ptscript::sim {

using Labels = std::map<std::string, uint64_t, std::less<>>;

// The parts of `text` between any of the `separators`, but for the empty ones.
std::vector<std::string> split(std::string_view text, std::string_view separators);

// The words of a command line or of a scenario's statement. Each is taken once: first those with a
// name (`NAME` or `NAME=VALUE`), then the others in their order.
class Arguments {
 public:
  explicit Arguments(std::vector<std::string> words, const Labels* labels = nullptr)
      : words_(std::move(words)), labels_(labels) {}

  bool flag(std::string_view name);
  std::optional<std::string> text(std::string_view name);
  uint64_t number(std::string_view name, uint64_t fallback);
  // Numbers with commas between them.
  std::vector<uint64_t> numbers(std::string_view name);
  // The position of the value among `choices`, of which the first is the default.
  size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);

  bool empty() const { return words_.empty(); }
  std::string next();
  uint64_t next_number() { return evaluate(next()); }
  uint64_t next_number(uint64_t fallback) { return empty() ? fallback : next_number(); }

  // Throws an Error if a word was not taken.
  void finish() const;

 private:
  // Numbers and labels, joined by + and -.
  uint64_t evaluate(std::string_view expression) const;

  std::vector<std::string> words_;
  const Labels* labels_;
};

// The bytes that pairs of hexadecimal digits spell.
std::string from_hex(std::string_view digits);

}  // namespace ptscript::sim
