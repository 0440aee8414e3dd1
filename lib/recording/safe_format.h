// libtraceevent trusts a tracepoint's format, which comes from the recording. It divides by zero, indexes and
// dumps without bounds, and on some mistakes of syntax it follows a null pointer or frees twice. So it never
// sees the recorded text. That is parsed here, and written anew in the part of C that the library handles,
// with each division and each length passed through a function of ours.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

struct tep_handle;

namespace ptscript::recording {

// The kernel's PERF_MAX_TRACE_SIZE. No offset, size, index or width in a safe format is greater.
inline constexpr uint64_t kLargestTraceRecord = 8192;

// Nothing if the fields are damaged. If only the "print fmt:" line is, the library will list the fields.
std::optional<std::string> safe_format(std::string_view format, unsigned long_size);

// Registers the functions that safe formats call.
void add_safe_functions(tep_handle* handle);

}  // namespace ptscript::recording
