// From the path that the user names to files that can be read at any offset.
#pragma once

#include <string>
#include <vector>

#include "base/byte_reader.h"
#include "base/file.h"

namespace ptscript::recording {

struct Input {
  std::vector<File> files;  // the one with the header, then those of a --threads directory
  std::string kcore_dir;
};

// A pipe is copied to a temporary file first.
Input open_input(const std::string& path);

// A file in $TMPDIR that has no name, and so goes when it is closed.
class TemporaryFile {
 public:
  TemporaryFile();

  void append(Bytes bytes);
  uint64_t size() const { return size_; }
  // What was appended so far; `name` serves in messages.
  File open(std::string name) const;

 private:
  File file_;
  uint64_t size_ = 0;
};

}  // namespace ptscript::recording
