#include "binary/paths.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

namespace ptscript::binary {

namespace fs = std::filesystem;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string directory_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, slash));
}

std::string relative_path(std::string_view path) {
  return fs::path("/" + std::string(path)).lexically_normal().relative_path();
}

std::string resolve_in(const std::string& root, std::string_view path) {
  constexpr int kMostLinks = 40;  // as in Linux
  std::vector<fs::path> pending;  // the next component is the last
  const auto push = [&](const fs::path& more) {
    const fs::path relative = more.relative_path();
    const std::vector<fs::path> components(relative.begin(), relative.end());
    pending.insert(pending.end(), components.rbegin(), components.rend());
  };
  push(path);

  fs::path inside;
  for (int links = 0; !pending.empty();) {
    const fs::path component = std::move(pending.back());
    pending.pop_back();
    if (component.empty() || component == ".") continue;
    if (component == "..") {
      inside = inside.parent_path();
      continue;
    }
    std::error_code error;
    fs::path target = fs::read_symlink(root / inside / component, error);
    if (error == std::errc::filename_too_long) return "";
    if (error) {
      inside /= component;
      continue;
    }
    if (++links > kMostLinks) return "";
    if (target.is_absolute()) {
      inside.clear();
      // A link may spell out the root's own path.
      const fs::path below = target.lexically_relative(real_path(root));
      if (!below.empty() && *below.begin() != "..") target = below;
    }
    push(target);
  }
  return root / inside;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_readable(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

bool is_regular_file(const std::string& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

std::vector<std::string> names_in(const std::string& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace ptscript::binary
