#pragma once

#include <cstring>
#include <exception>

#include <string_view>

#include "base/arena.h"

namespace ptscript {

// The reader of the output has gone, as `head` does once it has enough. It is no error.
class OutputClosed : public std::exception {};

// Makes standard output ready: a pipe gets a large buffer, and one that closes raises no signal.
void prepare_output();

// Writes all of `text` to standard output. Throws OutputClosed, or an Error if the write fails.
void write_output(std::string_view text);

// The size in which TextBuffer::flush does best, or 0 if it is all the same.
size_t best_flush_size();

// Text that is built by plain stores into room that was claimed beforehand.
class TextBuffer {
 public:
  std::string_view text() const { return {start_, end_}; }
  void clear() { end_ = start_; }
  // As write_output, and then clear().
  void flush();

  // The end of the text, with at least `size` bytes free after it. Follow with commit().
  char* claim(size_t size) {
    if (static_cast<size_t>(limit_ - end_) < size) [[unlikely]]
      grow(size);
    return end_;
  }
  void commit(char* end) { end_ = end; }

  void append(std::string_view text) {
    if (!text.empty())
      commit(static_cast<char*>(std::memcpy(claim(text.size()), text.data(), text.size())) + text.size());
  }

 private:
  void grow(size_t size);

  Pages pages_;
  char* start_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace ptscript
