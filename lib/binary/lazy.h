#pragma once

#include <mutex>
#include <optional>

namespace ptscript::binary {

// A value that the first thread to ask for it makes, while any other waits.
template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(const Make& make) const {
    std::call_once(once_, [&] { value_.emplace(make()); });
    return *value_;
  }

 private:
  mutable std::once_flag once_;
  mutable std::optional<T> value_;
};

}  // namespace ptscript::binary
