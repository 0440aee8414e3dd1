#pragma once

#include <cstdint>
#include <string>

#include "binary/finder.h"
#include "binary/image.h"
#include "binary/lazy.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

// "/tmp/perf-PID.map", where a JIT compiler lists its functions. perf names all code without a file so.
ImageNames perf_map_names(int32_t pid);

// Memory with no file behind it, addressed as it ran. It has no code, and names only from a perf map.
class AnonymousImage : public Image {
 public:
  AnonymousImage(const ImageNames& names, bool has_perf_map, const Finder& finder)
      : Image(ImageKind::anonymous, names), has_perf_map_(has_perf_map), finder_(finder) {}

  bool is_object_file() const override { return symbols().empty(); }
  Provenance provenance() const override;
  bool has_code() const override { return false; }
  size_t read(uint64_t offset, std::span<uint8_t> into) const override;

 private:
  const SymbolTable& symbol_table() const override;
  SymbolList load_symbols() const;
  std::string problem() const;

  bool has_perf_map_;
  const Finder& finder_;
  Lazy<SymbolTable> symbols_;
};

}  // namespace ptscript::binary
