// ptscript-perf: see man/ptscript-perf.1.md.
#include <unistd.h>

#include "base/error.h"
#include "base/real_perf.h"
#include "commands.h"

namespace {

using namespace ptscript;

int stand_in(cmd::Arguments arguments) {
  // ptscript never starts a pager, and takes --buildid-dir itself.
  cmd::Arguments ours;
  auto next = arguments.begin();
  for (; next != arguments.end(); ++next) {
    if (*next == "--buildid-dir" && next + 1 != arguments.end()) {
      ours.push_back("--buildid-dir=" + *++next);
    } else if (*next != "--no-pager") {
      break;
    }
  }
  if (next == arguments.end() || *next != "script")
    become_real_perf(arguments, "ptscript-perf answers only `script`");
  ours.insert(ours.end(), next + 1, arguments.end());
  try {
    return cmd::script(ours);
  } catch (const Unsupported& refusal) {
    // A pipe can be read only once, so perf gets the copy.
    if (refusal.piped_input >= 0 && dup2(refusal.piped_input, STDIN_FILENO) >= 0 &&
        lseek(STDIN_FILENO, 0, SEEK_SET) == 0 && arguments.back() != "--input=-") {
      arguments.emplace_back("--input=-");
    }
    become_real_perf(arguments, refusal.what());
  }
}

}  // namespace

int main(int argc, char** argv) { return cmd::run(stand_in, {argv + 1, argv + argc}); }
