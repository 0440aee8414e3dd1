#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace ptscript {
namespace {

int open_regular(const std::string& path) {
  // Opening a device can have effects of its own, so look first.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) fail("{} is not a regular file", path);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) fail("cannot open {}: {}", path, std::strerror(errno));
  return descriptor;
}

}  // namespace

File::File(const std::string& path) : File(open_regular(path), path) {}

File::File(int descriptor, std::string path) : path_(std::move(path)), descriptor_(descriptor) {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail("{} is not a regular file", path_);
  }
  size_ = status.st_size;
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)), size_(other.size_) {}

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(size_, other.size_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

int64_t File::modified() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) return 0;
  // 64 bits of nanoseconds end in the year 2262.
  constexpr int64_t kSecond = 1'000'000'000;
  return std::clamp<int64_t>(status.st_mtim.tv_sec, 0, INT64_MAX / kSecond - 1) * kSecond +
         status.st_mtim.tv_nsec;
}

size_t File::read(uint64_t offset, std::span<uint8_t> into) const {
  size_t done = 0;
  while (offset < size_ && done < into.size()) {
    const ssize_t count =
        pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", path_, std::strerror(errno));
    if (count > 0) done += count;
  }
  return done;
}

std::vector<uint8_t> File::read(uint64_t offset, uint64_t size) const {
  std::vector<uint8_t> bytes(std::min(size, size_ - std::min(offset, size_)));
  bytes.resize(read(offset, bytes));
  return bytes;
}

}  // namespace ptscript
