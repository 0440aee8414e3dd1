#include "report/calls.h"

#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/messages.h"
#include "base/seconds.h"
#include "report/call_list.h"
#include "report/explain.h"
#include "report/lines.h"

namespace ptscript::report {
namespace {

constexpr uint64_t kBarWidth = 50;

// What ranks calls: their time, if the trace has any.
uint64_t length_of(const Call& call, const Pass& pass) {
  return pass.timed() ? pass.nanoseconds_in(call.cost.time) : call.cost.instructions;
}

void sort_slowest_first(std::vector<Call>& calls, const Pass& pass) {
  std::ranges::stable_sort(calls, std::greater(), [timed = pass.timed()](const Call& call) {
    return std::pair(timed ? call.cost.time : 0, call.cost.instructions);
  });
}

void print_rows(Lines& out, std::span<const Call> calls, const Pass& pass) {
  if (isatty(STDOUT_FILENO) != 0) {
    out.add("{:>7} {:>8} {:>17} {:>12} {:>12} {:>12} ends\n", "tid", "call", "start (s)", "time (ns)",
            "untraced", "instructions");
  }
  for (const Call& call : calls) {
    const std::string_view ends = call.cut ? "cut" : "whole";
    const uint64_t start = pass.time_of(call.start);
    if (pass.timed()) {
      out.add("{:7} {:8} {:7}.{:09} {:12} {:12} {:12} {}\n", call.tid, call.ordinal, start / kSecond,
              start % kSecond, pass.nanoseconds_in(call.cost.time), pass.nanoseconds_in(call.cost.untraced),
              call.cost.instructions, ends);
    } else {
      out.add("{0:7} {1:8} {2:>17} {2:>12} {2:>12} {3:12} {4}\n", call.tid, call.ordinal, "-",
              call.cost.instructions, ends);
    }
  }
}

std::string resolution_of(const Pass& pass) {
  if (!pass.timed()) return "none: the trace has no time";
  if (pass.config().has_cyc) return "a few cycles: the trace has cyc";
  if (pass.config().mtc_period() == 0)
    return "coarse: without mtc and cyc, the time is told only every few KiB of trace";
  return fmt::format("durations come in steps of about {} ns; record with -e intel_pt/cyc/ for finer ones",
                     pass.config().mtc_period());
}

// Calls that last only a few steps of the clock are ranked by where those steps happened to fall.
void note_coarse_clock(const Call& median, const Pass& pass) {
  constexpr uint64_t kFewSteps = 3;
  if (pass.timed() && !pass.config().has_cyc &&
      length_of(median, pass) <= kFewSteps * pass.config().mtc_period())
    note("most of these calls are too short to rank by the trace's clock ({})", resolution_of(pass));
}

// By nearest rank.
void print_percentiles(Lines& out, std::string_view title, std::vector<uint64_t> values) {
  std::ranges::sort(values);
  out.add("{:13}", title);
  for (const uint64_t per_mille : {0, 500, 900, 990, 999, 1000})
    out.add(" {:10}", values[std::max<uint64_t>((values.size() * per_mille + 999) / 1000, 1) - 1]);
  out.add("\n");
}

void print_histogram(Lines& out, std::span<const Call> calls, const Pass& pass) {
  std::map<unsigned, uint64_t> counts;  // by the number of bits
  uint64_t most = 0;
  for (const Call& call : calls) most = std::max(most, ++counts[std::bit_width(length_of(call, pass))]);
  out.add("\n{:>24} {:>10}\n", pass.timed() ? "time (ns)" : "instructions", "calls");
  for (unsigned bits = counts.begin()->first; bits <= counts.rbegin()->first; bits++) {
    const uint64_t least = bits == 0 ? 0 : uint64_t{1} << (bits - 1);
    const uint64_t count = counts[bits];
    const uint64_t bar = (count * kBarWidth + most - 1) / most;
    out.add("{:10} .. {:10} {:10}{}{}\n", least, bits == 0 ? 0 : 2 * least - 1, count, bar != 0 ? " " : "",
            std::string(bar, '#'));
  }
}

void print_summary(Lines& out, std::span<const Call> whole, size_t total, const Pass& pass) {
  out.add("calls: {} whole, {} cut\nclock: {}\n", whole.size(), total - whole.size(), resolution_of(pass));
  if (whole.empty()) return;
  out.add("\n{:13} {:>10} {:>10} {:>10} {:>10} {:>10} {:>10}\n", "", "least", "50%", "90%", "99%", "99.9%",
          "most");
  const auto column = [&](uint64_t Cost::* member) {
    std::vector<uint64_t> values;
    for (const Call& call : whole)
      values.push_back(member == &Cost::instructions ? call.cost.*member
                                                     : pass.nanoseconds_in(call.cost.*member));
    return values;
  };
  if (pass.timed()) {
    print_percentiles(out, "time (ns)", column(&Cost::time));
    print_percentiles(out, "untraced (ns)", column(&Cost::untraced));
  }
  print_percentiles(out, "instructions", column(&Cost::instructions));
  print_histogram(out, whole, pass);
}

}  // namespace

void print_calls(const samples::Session& session, const CallsOptions& options) {
  Scope scope = options.scope;
  if (options.explain) scope.only_call.reset();  // the others give the median
  Pass pass(session, scope);
  std::vector<Call> calls = list_calls(pass);
  pass.note_gaps();
  if (calls.empty()) fail("the selected threads have no call of '{}'", options.scope.under->text);
  std::vector<Call> whole;
  if (options.summary || options.explain)
    std::ranges::copy_if(calls, std::back_inserter(whole), std::not_fn(&Call::cut));

  Lines out;
  if (options.summary) print_summary(out, whole, calls.size(), pass);
  if (options.slowest != 0) {
    sort_slowest_first(calls, pass);
    note_coarse_clock(calls[calls.size() / 2], pass);
    out.append(options.summary ? "\n" : "");
    print_rows(out, std::span(calls).first(std::min<size_t>(options.slowest, calls.size())), pass);
  } else if (!options.summary && !options.explain) {
    print_rows(out, calls, pass);
  }
  if (options.explain) {
    if (whole.empty())
      fail("no call of '{}' is whole, so there is none to compare with", options.scope.under->text);
    sort_slowest_first(whole, pass);
    note_coarse_clock(whole[whole.size() / 2], pass);
    const uint64_t ordinal = options.scope.only_call.value_or(whole.front().ordinal);
    const auto chosen = std::ranges::find(calls, ordinal, &Call::ordinal);
    if (chosen == calls.end()) fail("there is no call {} of '{}'", ordinal, options.scope.under->text);
    out.append(options.summary || options.slowest != 0 ? "\n" : "");
    explain(out, session, options.scope, {*chosen, whole[whole.size() / 2]});
  }
  out.flush();
}

}  // namespace ptscript::report
