#pragma once

#include <fcntl.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "base/error.h"

namespace ptscript {

// A file that is written from its start. Each call throws an Error that names the file if it fails.
class OutputFile {
 public:
  // It follows no symbolic link: one may have come with the recording.
  explicit OutputFile(std::string path) : path_(std::move(path)) {
    const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor < 0 && errno == ELOOP) fail("cannot write {}: it is a symbolic link", path_);
    check(descriptor >= 0);
    stream_.reset(fdopen(descriptor, "w"));
    check(stream_ != nullptr);
  }

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  void write(std::string_view text) {
    check(text.empty() || std::fwrite(text.data(), text.size(), 1, stream_.get()) == 1);
    size_ += text.size();
  }
  // Without this a full disk may go unnoticed.
  void close() { check(std::fclose(stream_.release()) == 0); }

 private:
  void check(bool done) const {
    if (!done) fail("cannot write {}: {}", path_, std::strerror(errno));
  }

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{nullptr, std::fclose};
  uint64_t size_ = 0;
};

}  // namespace ptscript
