#include "binary/contents.h"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/messages.h"

namespace ptscript::binary {
namespace {

constexpr uint64_t kPageSize = 4 << 10;

}  // namespace

size_t copy_from(Bytes bytes, uint64_t offset, std::span<uint8_t> into) {
  if (offset >= bytes.size()) return 0;
  const size_t count = std::min(bytes.size() - offset, into.size());
  std::copy_n(&bytes[offset], count, into.data());
  return count;
}

Contents::Contents(const File& file) : path_(file.path()), size_(file.size()), stamp_(stamp_of(file)) {}

Contents::Contents(std::string name, std::vector<uint8_t> bytes)
    : path_(std::move(name)), size_(bytes.size()), in_memory_(true), memory_(std::move(bytes)) {}

Contents::Stamp Contents::stamp_of(const File& file) {
  struct stat status{};
  // The time of /proc/kcore is only that of the last time it was looked up.
  if (file.path() == kRunningKcore || fstat(file.descriptor(), &status) != 0) return {};
  return {status.st_dev, status.st_ino, file.size(), static_cast<uint64_t>(status.st_mtim.tv_sec),
          static_cast<uint64_t>(status.st_mtim.tv_nsec)};
}

File Contents::open() const {
  File file(path_);
  if (stamp_of(file) != stamp_) fail("{} changed while it was being read", path_);
  return file;
}

// The bytes from `offset` to the end of its page.
Bytes Contents::from(uint64_t offset) const {
  std::unique_lock lock(mutex_);
  auto page = pages_.find(offset / kPageSize);
  if (page == pages_.end()) {
    lock.unlock();
    std::vector<uint8_t> bytes;
    try {
      bytes = open().read(offset / kPageSize * kPageSize, kPageSize);
    } catch (const Error& error) {
      write_note(error.what());
    }
    lock.lock();
    page = pages_.try_emplace(offset / kPageSize, std::move(bytes)).first;
  }
  return Bytes(page->second).subspan(std::min(offset % kPageSize, page->second.size()));
}

size_t Contents::read(uint64_t offset, std::span<uint8_t> into) const {
  if (in_memory_) return copy_from(memory_, offset, into);
  size_t done = 0;
  while (done < into.size() && offset + done < size_) {
    const size_t count = copy_from(from(offset + done), 0, into.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

}  // namespace ptscript::binary
