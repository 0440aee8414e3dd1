#include "base/stdout_capture.h"

#include <ext/stdio_sync_filebuf.h>

#include <iostream>

#include "base/error.h"

namespace ptscript {
namespace {

ssize_t keep(void* text, const char* data, size_t size) noexcept {
  static_cast<std::string*>(text)->append(data, size);
  return static_cast<ssize_t>(size);
}

}  // namespace

// cout holds on to the stream that stdout was when the program began.
struct StdoutCapture::Cout {
  explicit Cout(std::FILE* stream) : buffer(stream), original(std::cout.rdbuf(&buffer)) {}
  Cout(const Cout&) = delete;
  Cout& operator=(const Cout&) = delete;
  ~Cout() { std::cout.rdbuf(original); }

  __gnu_cxx::stdio_sync_filebuf<char> buffer;
  std::streambuf* original;
};

StdoutCapture::StdoutCapture() : stream_(fopencookie(&text_, "w", {.write = keep})) {
  if (stream_ == nullptr) fail("cannot stand in for standard output");
  cout_ = std::make_unique<Cout>(stream_);
  stdout = stream_;
}

StdoutCapture::~StdoutCapture() {
  stdout = original_;
  cout_.reset();
  std::fclose(stream_);
}

}  // namespace ptscript
