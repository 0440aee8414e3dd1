#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/output.h"
#include "base/words.h"
#include "commands.h"
#include "completion.h"

namespace ptscript::cmd {
namespace {

struct Command {
  std::string_view name;
  int (*run)(const Arguments&);
  std::string_view help;
};

constexpr std::array kCommands = {
    Command{"script", script, "the same as no command"},
    Command{"calls", calls, "each call of a function, and why one was slow"},
    Command{"profile", profile, "exact profiles, flame graphs and coverage"},
    Command{"timeline", timeline, "calls over time, for Perfetto and speedscope"},
    Command{"baseline", baseline, "exact counts for each function, fit to commit"},
    Command{"diff", diff, "compare two baselines or recordings"},
    Command{"info", info, "what a recording holds, and why a name is [unknown]"},
    Command{"archive", archive, "collect its binaries, for --symfs"},
};

// Any other first word is for `script` to refuse.
void refuse_mistyped_command(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) names.push_back(command.name);
  if (const std::string hint = suggestion(word, names); !hint.empty() && !word.starts_with('-'))
    fail("there is no command '{}'{}", word, hint);
}

}  // namespace

int dispatch(const Arguments& arguments) {
  if (arguments.empty()) return script(arguments);
  const std::string& first = arguments.front();
  if (first == "help" && arguments.size() > 1) return dispatch({arguments[1], "--help"});
  if (first == "help" || first == "-h" || first == "--help") {
    std::string lines;
    for (const Command& command : kCommands) lines += fmt::format("  {:10}{}\n", command.name, command.help);
    print_and_stop(overview(lines + '\n'));
  }
  if (asks_for_completion(arguments) && arguments[1].empty()) {
    for (const Command& command : kCommands) {
      if (command.name.starts_with(arguments[2]))
        write_output(fmt::format("{}\t{}\n", command.name, command.help));
    }
  }
  if (const auto* command = std::ranges::find(kCommands, first, &Command::name); command != kCommands.end())
    return command->run({arguments.begin() + 1, arguments.end()});
  refuse_mistyped_command(first);
  return script(arguments);
}

}  // namespace ptscript::cmd
