#pragma once

#include <cstdint>
#include <string>

namespace ptscript::binary {

enum class Demangling : uint8_t {
  none,                // _ZN4work7descendEi
  without_parameters,  // work::descend
  with_parameters,     // work::descend(int)
};

// A C++ or Rust name as its programmer wrote it. Any other name comes back unchanged.
std::string demangle(const char* name, Demangling style);

}  // namespace ptscript::binary
