#pragma once

#include <memory>

#include "binary/elf_file.h"
#include "binary/finder.h"
#include "binary/image.h"
#include "binary/landing_pads.h"
#include "binary/layout.h"
#include "binary/lazy.h"
#include "binary/mapping.h"
#include "binary/plt.h"
#include "binary/symbol_table.h"

namespace ptscript::binary {

class SourceMap;

// A program, a library or the vDSO. The kernel and its modules build on it.
class ElfImage : public Image {
 public:
  ElfImage(ImageKind kind, const ImageNames& names, Mapping mapping, const Finder& finder);
  ~ElfImage() override;

  std::string soname() const override;
  bool is_object_file() const override { return true; }
  bool is_executable() const override;
  Architecture architecture() const override;
  BuildId build_id() const override;
  Provenance provenance() const override;
  bool has_code() const override { return file() != nullptr; }
  size_t read(uint64_t offset, std::span<uint8_t> into) const override;
  std::optional<uint64_t> address_of(uint64_t offset) const override;
  std::optional<uint64_t> offset_of(uint64_t address) const override;
  std::optional<SourceLine> line_at(uint64_t offset) const override;
  std::vector<SourceFrame> source_at(uint64_t offset) const override;
  void for_each_line(const std::function<void(const LineRange&)>& visit) const override;
  std::vector<std::string> producers() const override;
  std::span<const Probe> probes() const override;
  FrameSections frame_sections() const override;
  FrameSection debug_frame() const override;
  const LandingPads* landing_pads() const override;
  bool is_entry_point(uint64_t offset) const override;
  std::string_view import_at(uint64_t address) const override;

 protected:
  const Mapping& mapping() const { return mapping_; }
  const Finder& finder() const { return finder_; }
  const Found& found() const;
  const ElfFile* file() const { return found().file.get(); }
  // Empty without a file.
  const Layout& layout() const;
  const SymbolTable& symbol_table() const override;

  // Each of these runs at most once.
  virtual Found find() const;
  virtual Layout lay_out(const ElfFile& file) const { return Layout::of_mapped_file(file); }
  virtual SymbolList load_symbols() const;

 private:
  struct Frames {
    std::unique_ptr<ElfReader> reader;
    FrameSection section;
  };

  static Frames read_frames(const ElfFile* from, const char* name);
  bool in_kernel() const { return kind() == ImageKind::kernel || kind() == ImageKind::module; }
  Demangling demangling() const;
  const DynamicInfo& dynamic_info() const;
  const ElfFile* symbol_file() const;
  const ElfFile* dwarf_file() const;
  SourceMap* source_map() const;
  Provenance::Copy copy_of_debug_file(const ElfFile& debug) const;

  Mapping mapping_;
  const Finder& finder_;
  Lazy<Found> found_;
  Lazy<Layout> layout_;
  Lazy<DynamicInfo> dynamic_info_;
  Lazy<std::unique_ptr<const ElfFile>> separate_symbols_;
  Lazy<std::unique_ptr<const ElfFile>> separate_dwarf_;
  Lazy<SymbolTable> symbols_;
  Lazy<std::unique_ptr<SourceMap>> source_map_;
  Lazy<std::vector<Probe>> probes_;
  Lazy<Frames> eh_frame_, eh_frame_hdr_, debug_frame_;
  Lazy<LandingPads> landing_pads_;
  Lazy<Imports> imports_;
};

Architecture architecture_of(const ElfFile* file);

}  // namespace ptscript::binary
