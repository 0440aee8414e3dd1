#pragma once

#include "report/tally.h"
#include "samples/session.h"

namespace ptscript::report {

// A column of a profile.
struct Measure {
  std::string name;
  std::function<uint64_t(const Cost&)> of;
};

struct FlatProfile {
  const Functions& functions;
  const Tally& tally;
  std::vector<Measure> measures;
  bool counts_calls;

  // The functions that ran, the greatest self cost by the first measure first.
  std::vector<FunctionId> order() const;
};

struct ProfileOptions {
  enum class Format : uint8_t { kText, kJson, kFolded, kCallgrind, kLcov };

  Scope scope;
  Format format = Format::kText;
  std::string count;  // the first measure: instructions, time, cycles, or a recorded event
  bool all_code = false;
};

void print_profile(const samples::Session& session, ProfileOptions options);

std::string format_json(const FlatProfile& profile);

}  // namespace ptscript::report
