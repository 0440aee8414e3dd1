#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace ptscript {

// The one error type. Its message is one line that names the cause, fit to show to a user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Something that perf can do and ptscript cannot.
class Unsupported : public Error {
 public:
  using Error::Error;

  int piped_input = -1;  // if a pipe had to be read to find out, the descriptor of a copy
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ptscript
