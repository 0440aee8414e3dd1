#pragma once

#include <future>
#include <vector>

#include "binary/image.h"
#include "binary/mapping.h"
#include "recording/recording.h"

namespace ptscript::samples {

// Nearly every recording needs the symbols of the C library, and a long one with call chains its DWARF. A
// long one of samples needs the kernel's symbols too, and a long trace those of the large files that its
// program loads. No line can be printed while one of those is read, so each is read ahead on a thread of its
// own.
class Preloader {
 public:
  // `inlines`: whether call chains will be shown with their inlined functions.
  Preloader(const recording::Recording& recording, bool inlines);

  // `offset` is one that is mapped. The image must outlive this.
  void on_mapped(const binary::Image& image, uint64_t offset);
  // For what was mapped while the recording ran, and so is likely to have run too.
  void on_loaded(const binary::Image& image, const binary::Mapping& mapping);
  void load_large_files(bool with_landing_pads);

 private:
  bool wants_kernel_ = false;
  bool wants_libc_;
  bool wants_dwarf_ = false;
  bool wants_large_files_;
  std::vector<const binary::Image*> large_files_;
  std::future<void> kernel_, libc_;
  std::vector<std::future<void>> others_;
};

}  // namespace ptscript::samples
