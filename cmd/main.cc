#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/output.h"
#include "base/words.h"
#include "commands.h"
#include "completion.h"

namespace {

using namespace ptscript;

struct Command {
  std::string_view name;
  int (*run)(const cmd::Arguments&);
  std::string_view help;
};

constexpr std::array kCommands = {
    Command{"script", cmd::script, "the same as no command"},
    Command{"calls", cmd::calls, "each call of a function, and why one was slow"},
    Command{"profile", cmd::profile, "exact profiles, flame graphs and coverage"},
    Command{"timeline", cmd::timeline, "calls over time, for Perfetto and speedscope"},
    Command{"baseline", cmd::baseline, "exact counts for each function, fit to commit"},
    Command{"diff", cmd::diff, "compare two baselines or recordings"},
    Command{"info", cmd::info, "what a recording holds, and why a name is [unknown]"},
    Command{"archive", cmd::archive, "collect its binaries, for --symfs"},
};

// Any other first word is for `script` to refuse.
void refuse_mistyped_command(const std::string& word) {
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) names.push_back(command.name);
  if (const std::string hint = suggestion(word, names); !hint.empty() && !word.starts_with('-'))
    fail("there is no command '{}'{}", word, hint);
}

int dispatch(const cmd::Arguments& arguments) {
  if (arguments.empty()) return cmd::script(arguments);
  const std::string& first = arguments.front();
  if (first == "help" && arguments.size() > 1) return dispatch({arguments[1], "--help"});
  if (first == "help" || first == "-h" || first == "--help") {
    std::string lines;
    for (const Command& command : kCommands) lines += fmt::format("  {:10}{}\n", command.name, command.help);
    cmd::print_and_stop(cmd::overview(lines + '\n'));
  }
  if (cmd::asks_for_completion(arguments) && arguments[1].empty()) {
    for (const Command& command : kCommands) {
      if (command.name.starts_with(arguments[2]))
        write_output(fmt::format("{}\t{}\n", command.name, command.help));
    }
  }
  if (const auto* command = std::ranges::find(kCommands, first, &Command::name); command != kCommands.end())
    return command->run({arguments.begin() + 1, arguments.end()});
  refuse_mistyped_command(first);
  return cmd::script(arguments);
}

}  // namespace

int main(int argc, char** argv) { return cmd::run(dispatch, {argv + 1, argv + argc}); }
