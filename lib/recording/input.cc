#include "recording/input.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include "base/text.h"

namespace ptscript::recording {
namespace {

File create_unnamed() {
  const char* const folder = std::getenv("TMPDIR");
  std::string path =
      fmt::format("{}/ptscript.XXXXXX", folder != nullptr && *folder != '\0' ? folder : "/tmp");
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail("cannot create {}: {}", path, std::strerror(errno));
  unlink(path.c_str());
  return {descriptor, path};
}

File spool(std::FILE* stream, const std::string& name) {
  TemporaryFile copy;
  std::vector<uint8_t> block(1 << 20);
  // The magic number comes alone, so that an endless stream of something else is refused at once.
  size_t size = std::fread(block.data(), 1, 8, stream);
  const std::string_view magic = text_of(block).substr(0, size);
  const bool is_recording = magic.starts_with("PERF") || magic.ends_with("FREP");
  while (size > 0) {
    copy.append(Bytes(block).first(size));
    size = is_recording ? std::fread(block.data(), 1, block.size(), stream) : 0;
  }
  if (std::ferror(stream) != 0) fail("cannot read {}: {}", name, std::strerror(errno));
  return copy.open(name);
}

File open_standard_input() {
  const std::string name = "standard input";
  struct stat status{};
  if (isatty(STDIN_FILENO) != 0) fail("standard input is a terminal, not a recording");
  if (fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0) {
    return {fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), name};
  }
  return spool(stdin, name);
}

File open_fifo(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!stream) fail("cannot open {}: {}", path, std::strerror(errno));
  return spool(stream.get(), path);
}

// The files stay in the directory's own order, as in perf: it settles ties in time.
void open_directory(const std::string& path, Input& input) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (!fs::exists(path + "/data", error) && !error) fail("{} is a directory with no recording in it", path);
  // There may be a file for each CPU, and the usual soft limit is 1024.
  if (rlimit open_files{}; getrlimit(RLIMIT_NOFILE, &open_files) == 0) {
    open_files.rlim_cur = open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &open_files);
  }
  input.files.emplace_back(path + "/data");
  for (fs::directory_iterator entry(path, error); entry != fs::directory_iterator(); entry.increment(error)) {
    if (entry->path().filename().string().starts_with("data.") && entry->is_regular_file(error)) {
      input.files.emplace_back(entry->path());
    }
  }
  if (error) fail("cannot list {}: {}", path, error.message());
  if (fs::is_directory(path + "/kcore_dir", error)) input.kcore_dir = path + "/kcore_dir";
}

}  // namespace

Input open_input(const std::string& path) {
  Input input;
  struct stat status{};
  const mode_t mode = stat(path.c_str(), &status) == 0 ? status.st_mode : 0;
  if (path == "-") {
    input.files.push_back(open_standard_input());
  } else if (S_ISFIFO(mode)) {
    input.files.push_back(open_fifo(path));
  } else if (S_ISDIR(mode)) {
    open_directory(path, input);
  } else {
    input.files.emplace_back(path);
  }
  return input;
}

TemporaryFile::TemporaryFile() : file_(create_unnamed()) {}

void TemporaryFile::append(Bytes bytes) {
  size_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t count = write(file_.descriptor(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail("cannot write {}: {}", file_.path(), std::strerror(errno));
    if (count > 0) bytes = bytes.subspan(count);
  }
}

File TemporaryFile::open(std::string name) const {
  return {fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0), std::move(name)};
}

}  // namespace ptscript::recording
