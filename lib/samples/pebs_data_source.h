#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "recording/attr.h"

namespace ptscript::samples {

// The data_src that says nothing.
extern const uint64_t kNoDataSource;

// A sample's data_src, from the "memory auxiliary info" of its PEBS record, whose meaning depends on the
// core.
uint64_t pebs_data_source(std::optional<uint64_t> info, const recording::Attr& attr, std::string_view cpuid);

}  // namespace ptscript::samples
