#pragma once

#include <stdio_ext.h>

#include <cstdio>
#include <memory>
#include <string>
#include <utility>

namespace ptscript {

// While one exists, what foreign code prints through C's stdout or C++'s cout is kept instead of written.
// ptscript's own output uses neither.
class StdoutCapture {
 public:
  StdoutCapture();
  StdoutCapture(const StdoutCapture&) = delete;
  StdoutCapture& operator=(const StdoutCapture&) = delete;
  ~StdoutCapture();

  // Cheap enough to ask for every sample.
  bool has_text() const { return __fpending(stream_) != 0 || !text_.empty(); }
  std::string take() {
    std::fflush(stream_);
    return std::exchange(text_, {});
  }

 private:
  struct Cout;

  std::string text_;
  std::FILE* stream_;
  std::FILE* original_ = stdout;
  std::unique_ptr<Cout> cout_;
};

}  // namespace ptscript
