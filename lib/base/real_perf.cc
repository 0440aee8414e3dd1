// A link to this program is known by its inode, but a copy or a wrapper script is not. So each hand-over
// leaves word in the environment of how far along PATH it has come, and a stand-in that is handed the same
// arguments goes on from there.
#include "base/real_perf.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/words.h"

namespace ptscript {
namespace {

constexpr const char* kProgress = "PTSCRIPT_PERF_TRIED";

bool is_this_program(const std::string& path) {
  struct stat self{};
  struct stat other{};
  return stat("/proc/self/exe", &self) == 0 && stat(path.c_str(), &other) == 0 &&
         self.st_dev == other.st_dev && self.st_ino == other.st_ino;
}

std::string mark_of(const std::vector<std::string>& arguments) {
  std::string all;
  for (const std::string& argument : arguments) all += argument + '\0';
  return fmt::format("{:x}:", std::hash<std::string>()(all));
}

std::string_view variable(const char* name, std::string_view otherwise = {}) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

}  // namespace

void become_real_perf(std::vector<std::string> arguments, const std::string& why) {
  const std::string mark = mark_of(arguments);
  const std::string_view progress = variable(kProgress);
  size_t tried = progress.starts_with(mark) ? to_number(progress.substr(mark.size())).value_or(0) : 0;

  std::string path;
  std::vector<char*> argv = {nullptr};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  const std::vector<std::string_view> folders = split(variable("PATH", "/usr/bin:/bin"), ":");
  while (tried < folders.size()) {
    path = fmt::format("{}/perf", folders[tried++]);
    if (is_this_program(path)) continue;
    setenv(kProgress, fmt::format("{}{}", mark, tried).c_str(), 1);
    argv.front() = path.data();
    execv(path.c_str(), argv.data());
  }
  fail("{}, and there is no real perf on PATH to hand it to", why);
}

}  // namespace ptscript
