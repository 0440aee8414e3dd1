#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/byte_reader.h"
#include "base/file.h"

namespace ptscript::binary {

inline constexpr std::string_view kRunningKcore = "/proc/kcore";

// The bytes of a file, on disk or in memory. It holds no descriptor, since a recording may map more
// files than a process may open: it opens the file for each page that it has not read before, and
// checks that the file is still the one that it first saw. Thread-safe.
class Contents {
 public:
  explicit Contents(const File& file);
  Contents(std::string name, std::vector<uint8_t> bytes);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  bool in_memory() const { return in_memory_; }
  Bytes memory() const { return memory_; }

  // Throws an Error if the file is gone or has changed.
  File open() const;
  // Falls short at the end of the file, and after a note where `open` would throw.
  size_t read(uint64_t offset, std::span<uint8_t> into) const;

 private:
  using Stamp = std::array<uint64_t, 5>;
  static Stamp stamp_of(const File& file);
  Bytes from(uint64_t offset) const;

  std::string path_;
  uint64_t size_;
  bool in_memory_ = false;
  std::vector<uint8_t> memory_;
  Stamp stamp_{};
  mutable std::mutex mutex_;
  mutable std::unordered_map<uint64_t, std::vector<uint8_t>> pages_;
};

// Copies as much of `bytes`, from `offset` on, as fits `into`. Returns how much that was.
size_t copy_from(Bytes bytes, uint64_t offset, std::span<uint8_t> into);

}  // namespace ptscript::binary
