#pragma once

#include <future>

#include "binary/image.h"
#include "recording/recording.h"

namespace ptscript::samples {

// No line of a long recording of samples can be printed before the kernel's symbols are read, and no call
// chain before the DWARF of the C library, in which nearly all end. Each takes about as long as the side
// band, so each is read on a thread of its own meanwhile.
class Preloader {
 public:
  // `inlines`: whether call chains will be shown with their inlined functions.
  Preloader(const recording::Recording& recording, bool inlines);

  // `offset` is one that is mapped. The image must outlive this.
  void on_mapped(const binary::Image& image, uint64_t offset);

 private:
  bool wants_kernel_ = false;
  bool wants_libc_ = false;
  std::future<void> kernel_, libc_;
};

}  // namespace ptscript::samples
