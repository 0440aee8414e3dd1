#include "base/messages.h"

#include <cstdio>
#include <mutex>
#include <unordered_set>

namespace ptscript {

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (size_t i = 0; i < text.size(); i++) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are controls too: terminals take U+009B for ESC [.
    if (byte == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80) {
      result += fmt::format("\\xc2\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += text[i];
    }
  }
  return result;
}

void write_note(std::string_view message) {
  static std::mutex mutex;
  static std::unordered_set<std::string> written;
  const std::lock_guard lock(mutex);
  const auto [line, is_new] = written.insert(fmt::format("ptscript: {}\n", printable(message)));
  if (is_new) std::fputs(line->c_str(), stderr);
}

}  // namespace ptscript
