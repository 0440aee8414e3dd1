#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "binary/finder.h"
#include "binary/image.h"

namespace ptscript::binary {

// The text of source files. Each is read once, and each place in the code is looked up once. Thread-safe.
class SourceFiles {
 public:
  explicit SourceFiles(const Finder& finder) : finder_(finder) {}

  // Null if the place has no line, or its file cannot be read.
  const SourceText* text_at(const Image& image, uint64_t offset);

 private:
  const std::vector<SourceText>& lines_of(const std::string& path);

  const Finder& finder_;
  std::mutex mutex_;
  std::map<std::string, std::vector<SourceText>> files_;
  std::map<std::pair<const Image*, uint64_t>, const SourceText*> places_;
  // The lines whose text is in the recording, by file, number and text.
  std::map<std::tuple<std::string_view, uint32_t, std::string_view>, SourceText> recorded_;
};

}  // namespace ptscript::binary
