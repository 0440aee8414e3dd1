#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ptscript {

// An open regular file. It is read, never mapped: a mapped file that shrinks kills its reader with
// SIGBUS, and its pages count as the reader's memory. Any thread may read.
class File {
 public:
  // Throws an Error if `path` cannot be opened or is no regular file. Never blocks on a FIFO, and
  // never opens a device.
  explicit File(const std::string& path);
  // Takes over an open descriptor; `path` serves in messages.
  File(int descriptor, std::string path);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  uint64_t size() const { return size_; }  // when it was opened

  // In nanoseconds since 1970.
  int64_t modified() const;

  // Returns the number of bytes read, which falls short only at the end of the file.
  size_t read(uint64_t offset, std::span<uint8_t> into) const;
  // Allocates no more than the file holds, whatever `size` claims.
  std::vector<uint8_t> read(uint64_t offset, uint64_t size) const;

 private:
  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
};

}  // namespace ptscript
