#include "host.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/file.h"

namespace ptscript::sim {

std::string read_file(const std::string& path) {
  const File file(path);
  const std::vector<uint8_t> bytes = file.read(0, file.size());
  return {bytes.begin(), bytes.end()};
}

void write_file(const std::string& path, std::string_view bytes) {
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) fail("cannot write {}", path);
}

void execute(std::vector<std::string> command) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  execvp(argv[0], argv.data());
  fail("cannot run {}: {}", command[0], std::strerror(errno));
}

void run(const std::vector<std::string>& command) {
  const pid_t child = fork();
  if (child == 0) execute(command);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) fail("{} failed", command[0]);
}

}  // namespace ptscript::sim
