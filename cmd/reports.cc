#include "base/error.h"
#include "base/output.h"
#include "commands.h"
#include "report/calls.h"
#include "report/diff.h"
#include "report/profile.h"
#include "report/timeline.h"

namespace ptscript::cmd {
namespace {

constexpr std::string_view kBaselineHelp = R"(usage: ptscript baseline [-i perf.data]... [OPTION...] >FILE

Prints each function's exact instruction and call counts, in a form that is fit to commit. With
several recordings, a count that varies becomes a range. `ptscript diff` checks against it.
)";
constexpr std::string_view kDiffHelp = R"(usage: ptscript diff OLD NEW [OPTION...]

Compares two baselines or recordings. Exits with 0 for a pass, 1 for a difference and 2 for trouble.
)";
constexpr std::string_view kCallsHelp = R"(usage: ptscript calls FUNCTION [-i perf.data] [OPTION...]

Prints a line for each call: thread, ordinal, start, nanoseconds, those that were not traced,
instructions, and whether it is whole or cut. In place of FUNCTION, usdt:BEGIN,END or
ptwrite:BEGIN,END marks a region.
)";
constexpr std::string_view kProfileHelp = R"(usage: ptscript profile [-i perf.data] [OPTION...]

Prints exact counts for each function, or the sums of a recording's ordinary samples.
)";
constexpr std::string_view kTimelineHelp = R"(usage: ptscript timeline [-i perf.data] [OPTION...] >FILE.json

Writes Trace Event JSON for Perfetto and speedscope: a track for each thread and a slice for each call.
)";

constexpr std::string_view kUnderHelp = "only what runs under this function";

// Returns the arguments that are no options, of which there must be as many as `wanted` names.
Arguments parse_command(const Arguments& arguments, Options& options, std::string_view help,
                        std::initializer_list<std::string_view> wanted = {}) {
  add_help(options, help);
  Arguments others = parse(arguments, options);
  if (others.size() < wanted.size()) fail("{} is missing; see --help", wanted.begin()[others.size()]);
  if (others.size() > wanted.size()) fail("'{}' is one argument too many; see --help", others[wanted.size()]);
  return others;
}

Options recipe_options(report::Recipe& recipe) {
  return {
      value(
          "level", "functions|calls", "calls adds each thread's sequence of calls",
          [&](const auto& level) { recipe.sequences = one_of("level", level, {"functions", "calls"}) == 1; }),
      action("all", "count the system's libraries and the kernel too", [&] { recipe.all_code = true; }),
      value("dsos", "LIST", "only these files", [&](const auto& list) { recipe.files.add(list); }),
      value("symbols,S", "LIST", "only these functions", [&](const auto& list) { recipe.symbols.add(list); }),
      value("comms,c", "LIST", "only these commands", [&](const auto& list) { recipe.comms.add(list); }),
      value("under", "FUNCTION", kUnderHelp,
            [&](const auto& name) { recipe.under = report::Subject(name).text; }),
  };
}

Option allow_gaps(report::Recipe& recipe) {
  return action("allow-gaps", "accept a trace that has gaps", [&] { recipe.accepts_gaps = true; });
}

Options scope_options(samples::InputOptions& input, report::Scope& scope) {
  Options options = input_options(input);
  append(options, filter_options(scope.selection));
  append(options, {
                      action("own", "only programs, and libraries outside the system's folders",
                             [&] { scope.own_code_only = true; }),
                      text("time", "RANGES", "only these times: START,STOP or percentages", scope.times),
                      call_option(scope),
                  });
  return options;
}

Option under(report::Scope& scope) {
  return value("under", "FUNCTION", kUnderHelp, [&](const auto& name) {
    if (scope.only_call) fail("--under and --call exclude each other");
    scope.under.emplace(name);
  });
}

}  // namespace

int baseline(const Arguments& arguments) {
  samples::InputOptions input;
  report::Recipe recipe;
  Arguments paths;
  Options options = input_options(input);
  options.front().apply = [&](const std::string& path) { paths.push_back(path); };
  append(options, recipe_options(recipe));
  append(options, {allow_gaps(recipe)});
  add_help(options, kBaselineHelp);
  for (const std::string& path : parse(arguments, options)) paths.push_back(path);
  if (paths.empty()) paths.push_back(input.path);
  const report::Baseline taken = report::take_baseline(input, paths, recipe);
  write_output(report::format_baseline(taken));
  return taken.is_partial ? kTrouble : kWhole;
}

int diff(const Arguments& arguments) {
  report::DiffOptions chosen;
  Options options = input_options(chosen.input);
  options.erase(options.begin());  // -i
  append(options, recipe_options(chosen.recipe));
  append(options,
         {
             allow_gaps(chosen.recipe),
             value("threshold", "[FUNCTION=]N[%]", "let a change of this size pass; may be repeated",
                   [&](const auto& bound) { chosen.add_threshold(bound); }),
             value("fail-on", "change|increase", "what fails (change)",
                   [&](const auto& what) {
                     chosen.only_increase = one_of("fail-on", what, {"change", "increase"}) == 1;
                   }),
             action("divergence", "show the first branch at which each thread differs",
                    [&] { chosen.divergence = true; }),
             value("format", "text|json", "the form of the output (text)",
                   [&](const auto& form) { chosen.json = one_of("format", form, {"text", "json"}) == 1; }),
             value("color", "auto|never|always", "colour the text (auto)",
                   [&](const auto& when) {
                     const size_t choice = one_of("color", when, {"auto", "never", "always"});
                     chosen.colour = choice == 0 ? std::nullopt : std::optional(choice == 2);
                   }),
         });
  std::ranges::move(parse_command(arguments, options, kDiffHelp, {"OLD", "NEW"}), chosen.paths.begin());
  const report::Difference difference = report::run_diff(chosen);
  return difference.is_partial ? kTrouble : difference.fails ? 1 : 0;
}

int calls(const Arguments& arguments) {
  samples::InputOptions input;
  report::CallsOptions chosen;
  Options options = scope_options(input, chosen.scope);
  append(options, {
                      action("summary", "percentiles, a histogram and the clock's resolution",
                             [&] { chosen.summary = true; }),
                      number("slowest", "only the slowest calls, in order", 1, ~0U,
                             [&](uint64_t count) { chosen.slowest = count; }),
                      action("explain", "the callees of the slowest call, or of --call, beside the median's",
                             [&] { chosen.explain = true; }),
                  });
  add_help(options, kCallsHelp);
  const Arguments names = parse(arguments, options);
  if (names.size() > 1 || (names.empty() && !chosen.scope.under)) fail("name one function; see --help");
  if (!chosen.scope.under) chosen.scope.under.emplace(names.front());
  if (!names.empty() && names.front() != chosen.scope.under->text)
    fail("--call names another function than '{}'", names.front());
  const samples::Session session(input);
  report::print_calls(session, chosen);
  return status_of(session);
}

int profile(const Arguments& arguments) {
  samples::InputOptions input;
  report::ProfileOptions chosen;
  Options options = scope_options(input, chosen.scope);
  append(options, {
                      under(chosen.scope),
                      value("format", "FORMAT", "text, json, folded, callgrind or lcov",
                            [&](const auto& form) {
                              chosen.format = static_cast<report::ProfileOptions::Format>(
                                  one_of("format", form, {"text", "json", "folded", "callgrind", "lcov"}));
                            }),
                      text("count", "WHAT", "instructions, time, cycles, or a recorded event", chosen.count),
                      action("all", "with lcov, the system's libraries too", [&] { chosen.all_code = true; }),
                  });
  parse_command(arguments, options, kProfileHelp);
  const samples::Session session(input);
  report::print_profile(session, chosen);
  return status_of(session);
}

int timeline(const Arguments& arguments) {
  samples::InputOptions input;
  report::Scope scope;
  uint64_t min_duration = 0;
  Options options = scope_options(input, scope);
  append(options, {
                      under(scope),
                      value("min-duration", "TIME", "leave out shorter calls, as in 2us",
                            [&](const auto& time) { min_duration = report::parse_duration(time); }),
                  });
  parse_command(arguments, options, kTimelineHelp);
  const samples::Session session(input);
  report::print_timeline(session, scope, min_duration);
  return status_of(session);
}

}  // namespace ptscript::cmd
