#pragma once

#include <atomic>
#include <memory>

#include "binary/elf_image.h"
#include "binary/kallsyms.h"

namespace ptscript::binary {

inline constexpr std::string_view kKernelName = "[kernel.kallsyms]";

// The kernel, addressed as it ran. Its code comes from a kcore, or else from vmlinux; its names come
// from vmlinux, or else from kallsyms.
class KernelImage : public ElfImage {
 public:
  KernelImage(const Mapping& mapping, const Finder& finder);

  std::string long_name() const override;
  bool is_object_file() const override;
  uint64_t file_offset(uint64_t offset) const override;
  Architecture architecture() const override;
  Provenance provenance() const override;
  bool has_code() const override;
  size_t read(uint64_t offset, std::span<uint8_t> into) const override;
  std::optional<uint64_t> address_of(uint64_t offset) const override;
  std::optional<uint64_t> offset_of(uint64_t address) const override;

  // Each is null if there is none that fits the recording.
  const Kallsyms* kallsyms() const;
  const Kcore* kcore() const;
  // Whether perf would see the kernel and its modules as one file, the kcore.
  bool is_all_kcore() const { return file() == nullptr && kcore() != nullptr; }

  using ElfImage::symbol_table;

 private:
  // The paths of a kallsyms file, and of the files that may lie beside it.
  struct Dump {
    std::string kallsyms;
    std::string kcore;
    std::string modules;
    bool needs_recorded_boot = false;
  };
  struct OpenDump {
    Dump paths;
    std::unique_ptr<const Kallsyms> kallsyms;
  };

  Found find() const override;
  Layout lay_out(const ElfFile& file) const override;
  SymbolList load_symbols() const override;
  const std::vector<Dump>& dumps() const;
  const OpenDump& dump() const;
  std::string why_no_code() const;

  KernelAnchor anchor_;
  Lazy<std::vector<Dump>> dumps_;
  Lazy<OpenDump> dump_;
  Lazy<std::unique_ptr<const Kcore>> kcore_;
};

// Null until the recording has mapped the kernel, which may be after its modules.
using KernelSlot = std::atomic<const KernelImage*>;

}  // namespace ptscript::binary
