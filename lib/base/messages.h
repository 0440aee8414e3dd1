// ptscript's own words, which go to stderr, and the rule that keeps a recording's words harmless.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace ptscript {

// `text` with each control character spelled \xNN, so that it can neither forge a line nor drive a
// terminal. Every name that comes from a file passes through here on its way out.
std::string printable(std::string_view text);

// Writes "ptscript: MESSAGE" on stderr, unless that very line was written before. Thread-safe.
void write_note(std::string_view message);

template <class... Args>
void note(fmt::format_string<Args...> format, Args&&... args) {
  write_note(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ptscript
