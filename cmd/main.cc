#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/output.h"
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

int dispatch(const cmd::Arguments& arguments) {
  if (!arguments.empty() && (arguments.front() == "-h" || arguments.front() == "--help")) {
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
  const auto* command =
      arguments.empty() ? kCommands.end() : std::ranges::find(kCommands, arguments.front(), &Command::name);
  if (command == kCommands.end()) return cmd::script(arguments);
  return command->run({arguments.begin() + 1, arguments.end()});
}

}  // namespace

int main(int argc, char** argv) { return cmd::run(dispatch, {argv + 1, argv + argc}); }
