#include "binary/layout.h"

#include <algorithm>

namespace ptscript::binary {
namespace {

// Every look-up passes over the extents. Real files have a handful, and a kcore some dozens.
constexpr size_t kMostExtents = 1024;

}  // namespace

void Layout::add(const Extent& extent) {
  if (extent.memory_size != 0 && extents_.size() < kMostExtents) extents_.push_back(extent);
}

Layout Layout::of_mapped_file(const ElfFile& file) {
  Layout layout;
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    layout.add({segment.p_offset, segment.p_vaddr, segment.p_offset, segment.p_filesz,
                std::max(segment.p_memsz, segment.p_filesz), 0, (segment.p_flags & PF_X) != 0});
  }
  if (!layout.extents_.empty()) return layout;
  // The files that `perf inject --jit` writes may have sections alone.
  for (const Section& section : file.sections()) {
    if ((section.sh_flags & SHF_ALLOC) == 0 || section.sh_type != SHT_PROGBITS) continue;
    layout.add({section.sh_offset, section.sh_addr, section.sh_offset, section.sh_size, section.sh_size});
  }
  return layout;
}

Layout Layout::of_kernel(const ElfFile& file, uint64_t slide) {
  Layout layout = of_mapped_file(file);
  for (Extent& extent : layout.extents_) extent.offset = extent.address + slide;
  return layout;
}

// The kernel puts a module's executable sections one after another, in the file's order, apart from
// those that it frees once the module has started.
Layout Layout::of_module(const ElfFile& file, uint64_t start) {
  constexpr uint64_t kCode = SHF_ALLOC | SHF_EXECINSTR;
  Layout layout;
  layout.by_section_ = true;
  uint64_t address = 0;
  for (const Section& section : file.sections()) {
    if ((section.sh_flags & kCode) != kCode || section.name.starts_with(".init")) continue;
    const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
    address = (address + alignment - 1) / alignment * alignment;
    layout.add({start + address, kModuleAddress + address, section.sh_offset, section.sh_size,
                section.sh_size, section.index});
    address += section.sh_size;
  }
  return layout;
}

const Layout::Extent* Layout::extent_at(uint64_t offset) const {
  for (const Extent& extent : extents_) {
    if (offset - extent.offset < extent.file_size) return &extent;
  }
  return nullptr;
}

std::optional<uint64_t> Layout::address_of(uint64_t offset) const {
  const Extent* extent = extent_at(offset);
  if (extent == nullptr) return {};
  return offset - extent->offset + extent->address;
}

std::optional<uint64_t> Layout::file_offset_of(uint64_t offset) const {
  const Extent* extent = extent_at(offset);
  if (extent == nullptr) return {};
  return offset - extent->offset + extent->file_offset;
}

std::optional<uint64_t> Layout::offset_of(uint64_t address) const {
  for (const Extent& extent : extents_) {
    if (address - extent.address < extent.memory_size) return address - extent.address + extent.offset;
  }
  return {};
}

std::optional<uint64_t> Layout::offset_of(const Section& section, uint64_t value) const {
  if (by_section_) {
    for (const Extent& extent : extents_) {
      if (extent.section == section.index) return extent.offset + value;
    }
    return {};
  }
  if (const std::optional<uint64_t> offset = offset_of(value)) return offset;
  // A symbol such as _etext lies just past its segment.
  const std::optional<uint64_t> section_offset = offset_of(section.sh_addr);
  if (!section_offset) return {};
  return *section_offset + value - section.sh_addr;
}

bool Layout::is_zeros_over_code(uint64_t address, uint64_t size) const {
  const auto own = std::ranges::find_if(extents_, [&](const Extent& extent) {
    return address - extent.address >= extent.file_size && address - extent.address <= extent.memory_size &&
           extent.memory_size != extent.file_size && !extent.is_code;
  });
  if (own == extents_.end()) return false;
  const uint64_t offset = address - own->address + own->offset;
  return std::ranges::any_of(extents_, [&](const Extent& other) {
    return other.is_code && (offset - other.offset < other.file_size || other.offset - offset < size);
  });
}

size_t Layout::read(const ElfFile& file, uint64_t offset, std::span<uint8_t> into) const {
  const Extent* extent = extent_at(offset);
  if (extent == nullptr) return 0;
  const uint64_t within = offset - extent->offset;
  return file.contents().read(extent->file_offset + within,
                              into.first(std::min(into.size(), extent->file_size - within)));
}

}  // namespace ptscript::binary
