#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "binary/library.h"

namespace ptscript::binary::testing {

// A folder in which a test builds its binaries. While it lives it is also the home folder, so that no
// cache or debuginfod server of the user's plays a part.
class Workshop {
 public:
  Workshop();
  Workshop(const Workshop&) = delete;
  ~Workshop();

  std::string path(std::string_view name) const;
  void write(std::string_view name, std::string_view content) const;
  std::string read(std::string_view name) const;
  // Runs shell commands in the folder and returns their output. Throws if one fails.
  std::string run(const std::string& commands) const;
  // What `action` writes on stderr.
  std::string notes(const std::function<void()>& action) const;

  const Image& image(Library& library, std::string_view name, std::string_view build_id = "") const;

 private:
  std::string folder_;
  std::string old_home_;
};

BuildId build_id(std::string_view hex);

// "name+offset", or "[unknown]".
std::string place_name(const Image& image, uint64_t offset);
// The start of the one symbol of that name. Throws if there is not exactly one.
uint64_t start_of(const Image& image, std::string_view name);
// Up to `size` bytes, in hex.
std::string code_at(const Image& image, uint64_t offset, size_t size);
size_t line_count(std::string_view text);

}  // namespace ptscript::binary::testing
