#include "report/scope.h"

#include "base/error.h"
#include "base/words.h"

namespace ptscript::report {

Subject::Subject(std::string_view spelling) : text(spelling) {
  if (text.empty()) fail("a function's name cannot be empty");
  const std::string_view prefix = spelling.substr(0, spelling.find(':') + 1);
  if ((prefix != "usdt:" && prefix != "ptwrite:") || spelling.substr(prefix.size()).starts_with(':')) return;
  kind = prefix == "usdt:" ? Kind::kProbes : Kind::kPtwrites;
  const std::vector<std::string_view> marks = split(spelling.substr(prefix.size()));
  if (marks.size() != 2) fail("bad region '{}': it is {}BEGIN,END", text, prefix);
  for (size_t i = 0; i < marks.size(); i++) {
    probes[i] = marks[i];
    const auto value = to_either_number(marks[i]);
    if (kind == Kind::kPtwrites && !value) fail("bad region '{}': '{}' is no number", text, marks[i]);
    values[i] = value.value_or(0);
  }
}

void Scope::choose_call(std::string_view spelling) {
  const size_t colon = spelling.rfind(':');
  only_call = colon == std::string_view::npos ? std::nullopt : to_number(spelling.substr(colon + 1));
  if (only_call.value_or(0) == 0) fail("bad --call={}: it is FUNCTION:N, and N counts from 1", spelling);
  under.emplace(spelling.substr(0, colon));
}

}  // namespace ptscript::report
