#pragma once

#include <memory>

#include "binary/library.h"
#include "machine/machine.h"
#include "recording/recording.h"

namespace ptscript::machine {

// Reads the whole side band, ahead of any trace. The machine refers to the library's images. With
// `load_kernel`, a second thread reads the kernel's symbols meanwhile.
std::unique_ptr<Machine> replay(const recording::Recording& recording, binary::Library& library,
                                bool load_kernel = false);

}  // namespace ptscript::machine
