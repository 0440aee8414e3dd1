#include <algorithm>
#include <array>
#include <new>

#include "base/messages.h"
#include "base/output.h"
#include "commands.h"

namespace {

using namespace ptscript;

struct Command {
  std::string_view name;
  int (*run)(const cmd::Arguments&);
};

constexpr std::array kCommands = {
    Command{"script", cmd::script},
};

int dispatch(const cmd::Arguments& arguments) {
  const auto* command =
      arguments.empty() ? kCommands.end() : std::ranges::find(kCommands, arguments.front(), &Command::name);
  if (command == kCommands.end()) return cmd::script(arguments);
  return command->run({arguments.begin() + 1, arguments.end()});
}

}  // namespace

int main(int argc, char** argv) {
  prepare_output();
  try {
    return dispatch({argv + 1, argv + argc});
  } catch (const cmd::Done&) {
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const std::bad_alloc&) {
    write_note("out of memory");
  } catch (const std::exception& error) {
    write_note(error.what());
  }
  return cmd::kTrouble;
}
