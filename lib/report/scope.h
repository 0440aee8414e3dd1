// What a report is about.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "samples/selection.h"

namespace ptscript::report {

// The calls of a function, or the stretches of a thread between two marks.
struct Subject {
  enum class Kind : uint8_t { kFunction, kProbes, kPtwrites };

  // "FUNCTION", "usdt:BEGIN,END" or "ptwrite:BEGIN,END". Throws an Error if it is none of them.
  explicit Subject(std::string_view spelling);

  std::string text;
  Kind kind = Kind::kFunction;
  std::array<std::string, 2> probes;
  std::array<uint64_t, 2> values{};
};

struct Scope {
  samples::Selection selection;
  std::string times;
  bool own_code_only = false;  // unless files are selected
  // Leaves out what varies from run to run: stubs, thunks, lazy binding, resolvers and interrupts.
  bool steady = false;
  std::optional<Subject> under;
  // Which of its calls, by their ordinals. They count from 1, in the order in which they begin.
  std::function<bool(uint64_t)> admits;
  std::optional<uint64_t> only_call;

  // "SUBJECT:N". Throws an Error if it is not.
  void choose_call(std::string_view spelling);
  bool takes(uint64_t ordinal) const {
    return only_call ? ordinal == *only_call : !admits || admits(ordinal);
  }
};

}  // namespace ptscript::report
