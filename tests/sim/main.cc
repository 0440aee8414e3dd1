#include <cstdio>
#include <string>
#include <vector>

#include "base/error.h"
#include "libipt_walk.h"
#include "machine.h"
#include "scenario.h"

namespace ptscript::sim {
namespace {

constexpr std::string_view kUsage = R"(makes Intel PT recordings without Intel PT; see tests/sim/README.md

  ptsim capture [--stacks] FOLDER COMMAND [ARG...]  run COMMAND under QEMU, and keep what it executed
  ptsim encode [--OPTION...] OUTPUT FOLDER...       replay captures side by side as one recording
  ptsim scenario FILE FOLDER                        build a scenario's binaries and its recording
  ptsim libipt-list TRACE                           list a bare trace's instructions with libipt
  ptsim libipt-count TRACE                          count them)";

void encode(const std::vector<std::string>& words) {
  std::vector<std::string> named, paths;
  for (const std::string& word : words) {
    if (word.starts_with("--")) {
      named.push_back(word.substr(2));
    } else {
      paths.push_back(word);
    }
  }
  if (paths.size() < 2) fail("{}", kUsage);
  Arguments arguments(named);
  Replay options;
  options.take_options(arguments);
  arguments.finish();
  const uint64_t instructions = replay(options, {paths.begin() + 1, paths.end()}, paths[0]);
  fmt::print("{}: {} instructions traced\n", paths[0], instructions);
}

void dispatch(const std::string& command, std::vector<std::string> words) {
  if (command == "encode") return encode(words);
  if (command == "scenario" && words.size() == 2) return build_scenario(words[0], words[1]);
  if (command == "libipt-list" && words.size() == 1) return print_instructions(words[0]);
  if (command == "libipt-count" && words.size() == 1) return count_instructions(words[0]);
  const bool with_stacks = !words.empty() && words[0] == "--stacks";
  if (with_stacks) words.erase(words.begin());
  if (command == "capture" && words.size() >= 2)
    capture(words[0], {words.begin() + 1, words.end()}, with_stacks);
  fail("{}", kUsage);
}

}  // namespace
}  // namespace ptscript::sim

int main(int argc, char** argv) try {
  if (argc < 2) ptscript::fail("{}", ptscript::sim::kUsage);
  ptscript::sim::dispatch(argv[1], {argv + 2, argv + argc});
} catch (const std::exception& error) {
  fmt::print(stderr, "ptsim: {}\n", error.what());
  return 2;
}
