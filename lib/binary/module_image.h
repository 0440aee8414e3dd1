#pragma once

#include <vector>

#include "binary/elf_image.h"
#include "binary/kernel_image.h"

namespace ptscript::binary {

// A kernel module, addressed as it ran. A kcore that holds it is the best source. Its .ko file gives
// names, but only the code between relocations: the file has zeros where a call's target belongs.
class ModuleImage : public ElfImage {
 public:
  ModuleImage(const Mapping& mapping, const Finder& finder, const KernelSlot& kernel);

  const std::string& name() const override;
  std::string long_name() const override;
  uint64_t file_offset(uint64_t offset) const override;
  Architecture architecture() const override;
  Provenance provenance() const override;
  bool has_code() const override;
  size_t read(uint64_t offset, std::span<uint8_t> into) const override;

 private:
  Layout lay_out(const ElfFile& file) const override;
  SymbolList load_symbols() const override;
  const SymbolTable& symbol_table() const override;
  const Kcore* kcore() const;
  // The kernel, if perf would take this module for a part of it.
  const KernelImage* absorbing_kernel() const;
  std::vector<uint64_t> find_relocated_fields() const;

  const KernelSlot& kernel_;
  Lazy<const Kcore*> kcore_;
  Lazy<std::optional<std::vector<uint64_t>>> relocated_fields_;  // sorted offsets; none if damaged
};

}  // namespace ptscript::binary
