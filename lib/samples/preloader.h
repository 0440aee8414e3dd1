#pragma once

#include <future>

#include "binary/image.h"
#include "recording/recording.h"

namespace ptscript::samples {

// Nearly every recording needs the symbols of the C library. A long one of samples needs the kernel's too,
// and for its call chains the C library's DWARF. No line can be printed while one of those is read, so each
// is read ahead on a thread of its own.
class Preloader {
 public:
  // `inlines`: whether call chains will be shown with their inlined functions.
  Preloader(const recording::Recording& recording, bool inlines);

  // `offset` is one that is mapped. The image must outlive this.
  void on_mapped(const binary::Image& image, uint64_t offset);

 private:
  bool wants_kernel_ = false;
  bool wants_libc_;
  bool wants_dwarf_ = false;
  std::future<void> kernel_, libc_;
};

}  // namespace ptscript::samples
