#include "completion.h"

#include <fmt/core.h>

#include "base/words.h"

namespace ptscript::cmd {
namespace {

// `before` is the part of the word that is not the value.
std::string values_of(const Option& option, std::string_view before, std::string_view typed) {
  Arguments values;
  if (option.complete) {
    values = option.complete(typed);
  } else if (option.value_name.contains('|')) {
    values = complete_list(typed, split(option.value_name, "|"));
  }
  std::string lines;
  for (const std::string& value : values) lines += fmt::format("{}{}\n", before, value);
  return lines;
}

}  // namespace

bool asks_for_completion(const Arguments& arguments) {
  return arguments.size() == 3 && arguments.front() == "--complete";
}

std::string completions(const Options& options, std::string_view previous, std::string_view word) {
  std::string names;
  for (const Option& option : options) {
    const std::vector<std::string_view> parts = split(option.name);
    const std::string name = fmt::format("--{}", parts.front());
    const std::string letter = parts.size() > 1 ? fmt::format("-{}", parts.back()) : name + '=';
    if (option.takes == Option::Takes::kValue && (previous == name || previous == letter))
      return values_of(option, "", word);
    for (const std::string& before : {name + '=', letter}) {
      if (option.takes != Option::Takes::kNothing && word.starts_with(before))
        return values_of(option, before, word.substr(before.size()));
    }
    if (word.starts_with('-') && name.starts_with(word) && !option.help.empty())
      names += fmt::format("{}\t{}\n", name, option.help);
  }
  return names;
}

Arguments complete_list(std::string_view typed, const std::vector<std::string_view>& names) {
  size_t start = typed.find_last_of(":,") + 1;
  if (start < typed.size() && (typed[start] == '+' || typed[start] == '-')) start++;
  Arguments lists;
  for (const std::string_view name : names) {
    if (name.starts_with(typed.substr(start)))
      lists.push_back(fmt::format("{}{}", typed.substr(0, start), name));
  }
  return lists;
}

}  // namespace ptscript::cmd
