#include "harness.h"

#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/file.h"
#include "base/messages.h"
#include "base/words.h"

namespace ptscript::fuzz {
namespace {

constexpr off_t kMostOutput = 1 << 20;

bool has_control_character(const std::string& text) {
  static const std::string controls = [] {
    std::string all = "\x7f";
    for (char byte = 1; byte < ' '; byte++) all += byte == '\t' || byte == '\n' ? all[0] : byte;
    return all;
  }();
  // The C library is not instrumented, and so is many times faster here than a loop of ours.
  return std::strcspn(text.c_str(), controls.c_str()) != text.size();
}

}  // namespace

std::string_view Input::take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

std::string_view Input::part() {
  constexpr std::string_view kCut = "<cut>";
  const std::string_view taken = take(rest_.find(kCut));
  take(kCut.size());
  return taken;
}

void require(bool holds, const char* promise) {
  if (holds) return;
  __sanitizer_report_error_summary(fmt::format("SUMMARY: it does not hold that {}", promise).c_str());
  std::abort();
}

const std::string& folder() {
  static std::string path = std::filesystem::temp_directory_path() / "ptscript-fuzz-XXXXXX";
  static const bool is_made = mkdtemp(path.data()) != nullptr;
  require(is_made, "a folder can be made");
  return path;
}

void set_up() {
  // The build ids are made up, and no server should hear of them.
  setenv("DEBUGINFOD_URLS", "", 1);
  setenv("HOME", folder().c_str(), 1);
  std::atexit([] { std::filesystem::remove_all(folder()); });
  const int output = memfd_create("output", MFD_ALLOW_SEALING);
  require(ftruncate(output, kMostOutput) == 0 && fcntl(output, F_ADD_SEALS, F_SEAL_GROW) == 0 &&
              dup2(output, STDOUT_FILENO) >= 0,
          "the output can be caught");
}

std::string put(std::string_view name, std::string_view bytes) {
  std::string path = fmt::format("{}/{}", folder(), name);
  unlink(path.c_str());
  const File file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600), path);
  require(write(file.descriptor(), bytes.data(), bytes.size()) == std::ssize(bytes), "a file can be written");
  return path;
}

Outcome run(std::string_view words, const cmd::Arguments& more) {
  cmd::Arguments arguments;
  for (const std::string_view word : split(words, " ")) arguments.emplace_back(word);
  arguments.insert(arguments.end(), {"-j1", "--no-progress"});
  arguments.insert(arguments.end(), more.begin(), more.end());
  lseek(STDOUT_FILENO, 0, SEEK_SET);
  Outcome outcome{cmd::kTrouble};
  try {
    outcome.status = cmd::dispatch(arguments);
  } catch (const Error& error) {
    // Any other exception has no message that is fit for a user, and is a finding.
    write_note(error.what());
  }
  outcome.output.resize(lseek(STDOUT_FILENO, 0, SEEK_CUR));
  require(pread(STDOUT_FILENO, outcome.output.data(), outcome.output.size(), 0) >= 0,
          "the output can be read");
  require(!has_control_character(outcome.output), "text stays text");
  return outcome;
}

}  // namespace ptscript::fuzz
