#pragma once

#include <string>
#include <vector>

#include "binary/image.h"
#include "binary/kernel_image.h"
#include "binary/lazy.h"
#include "binary/library.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

// One function that was made at run time. Its offsets start at `start`.
class FunctionImage : public Image {
 protected:
  FunctionImage(ImageKind kind, const ImageNames& names, std::string function, uint64_t start,
                uint64_t length, Demangling demangling);

  uint64_t start() const { return symbol_.start; }
  uint64_t end() const { return symbol_.end; }
  // As much of `into` as the function fills from `offset` on.
  std::span<uint8_t> clip(uint64_t offset, std::span<uint8_t> into) const;

 private:
  const SymbolTable& symbol_table() const override;

  std::string function_;
  SymbolEntry symbol_;
  Lazy<SymbolTable> symbols_;
};

// What a ksymbol record announces, addressed as it ran.
class RangeImage : public FunctionImage {
 public:
  RangeImage(NamedRange range, const KernelSlot& kernel);

  Provenance provenance() const override;
  bool has_code() const override { return !code_.empty() || kcore() != nullptr; }
  size_t read(uint64_t offset, std::span<uint8_t> into) const override;
  std::optional<SourceLine> line_at(uint64_t offset) const override;
  void for_each_line(const std::function<void(const LineRange&)>& visit) const override;

 private:
  const Kcore* kcore() const;
  const std::vector<RangeLine>& lines() const;

  std::vector<uint8_t> code_;
  const KernelSlot& kernel_;
  std::function<std::vector<RangeLine>()> read_lines_;
  Lazy<std::vector<RangeLine>> lines_;
};

}  // namespace ptscript::binary
