#pragma once

#include <fmt/format.h>

#include "base/output.h"

namespace ptscript::report {

// Formats to standard output, in large writes. Call `flush` at the end.
class Lines {
 public:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(fmt::appender(text_), format, std::forward<Args>(args)...);
    if (text_.size() >= kBatch) flush();
  }

  void append(std::string_view text) {
    text_.append(text);
    if (text_.size() >= kBatch) flush();
  }

  void flush() {
    write_output({text_.data(), text_.size()});
    text_.clear();
  }

 private:
  static constexpr size_t kBatch = 1 << 18;
  fmt::memory_buffer text_;
};

}  // namespace ptscript::report
