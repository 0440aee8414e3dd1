#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ptscript::binary {

std::string_view base_name(std::string_view path);
// Without the last slash: "" for "/a", and "." for "a".
std::string directory_of(std::string_view path);

// `path` made relative, with "." and ".." worked out, so that it stays below any folder put before it.
std::string relative_path(std::string_view path);

// The file that `path` would name if `root` were "/": neither ".." nor a symbolic link leads out.
// Empty if the links form a loop.
std::string resolve_in(const std::string& root, std::string_view path);

// Absolute and without links. Empty if there is no such file.
std::string real_path(const std::string& path);

bool exists(const std::string& path);
bool is_readable(const std::string& path);
bool is_regular_file(const std::string& path);
// The names in a folder, sorted. None if it cannot be read.
std::vector<std::string> names_in(const std::string& directory);

}  // namespace ptscript::binary
