#include "binary/source_files.h"

#include "base/error.h"
#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"
#include "binary/paths.h"

namespace ptscript::binary {
namespace {

constexpr uint64_t kMaxSize = 64 << 20;

// Tabs are the one control character that belongs in source code.
std::string printable_with_tabs(std::string_view line) {
  std::string text;
  for (size_t tab = 0; (tab = line.find('\t')) != std::string_view::npos; line.remove_prefix(tab + 1))
    text += printable(line.substr(0, tab)) + '\t';
  return text + printable(line);
}

std::vector<SourceText> read_lines(const std::string& path) {
  const File file(path);
  if (file.size() > kMaxSize)
    fail("the source file {} is larger than the limit of {} MiB", path, kMaxSize >> 20);
  std::vector<SourceText> lines;
  for_each_line(text_of(file.read(0, file.size())), [&](std::string_view line) {
    lines.push_back({static_cast<uint32_t>(lines.size() + 1), printable_with_tabs(line)});
  });
  return lines;
}

}  // namespace

const std::vector<SourceText>& SourceFiles::lines_of(const std::string& path) {
  const auto [file, is_new] = files_.try_emplace(path);
  try {
    // The sources of most libraries are not installed, which is not worth a word.
    if (is_new && exists(finder_.local(path))) file->second = read_lines(finder_.local(path));
  } catch (const Error& error) {
    write_note(error.what());
  }
  return file->second;
}

const SourceText* SourceFiles::text_at(const Image& image, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = places_.try_emplace({&image, offset});
  if (!is_new) return place->second;
  const std::optional<SourceLine> at = image.line_at(offset);
  if (!at || at->file.empty() || at->line == 0) return nullptr;
  if (!at->text.empty()) {
    const auto kept = recorded_.try_emplace({at->file, at->line, at->text},
                                            SourceText{at->line, printable_with_tabs(at->text)});
    return place->second = &kept.first->second;
  }
  const bool from_directory = !at->file.starts_with('/') && at->directory.starts_with('/');
  const std::vector<SourceText>& lines =
      lines_of(from_directory ? fmt::format("{}/{}", at->directory, at->file) : std::string(at->file));
  if (at->line <= lines.size()) place->second = &lines[at->line - 1];
  return place->second;
}

}  // namespace ptscript::binary
