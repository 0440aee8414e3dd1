// The machine that ptscript runs on, which may or may not be the recorded one.
#pragma once

#include <cstdint>
#include <vector>

#include "base/file.h"
#include "binary/build_id.h"
#include "binary/mapping.h"
#include "binary/options.h"

namespace ptscript::binary {

bool is_recorded_host(const Options& options);
// Whether it has the recorded name and kernel release: the best test where there is no build id.
bool runs_recorded_release(const Options& options);

BuildId running_kernel_id();
// Empty if there is none.
std::vector<uint8_t> running_vdso();

// Whether `file` has the mapping's inode, and its generation where both know one.
bool has_recorded_inode(const File& file, const Mapping& mapping);

}  // namespace ptscript::binary
