// What a recording may hold. Each limit is far above what perf writes; past one, an Error names it.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace ptscript::recording {

inline constexpr uint32_t kMaxCpus = 1 << 16;
inline constexpr uint32_t kMaxAttributes = 1 << 16;
// What one compressed record may expand to.
inline constexpr uint64_t kMaxDecompressedRecord = uint64_t{256} << 20;
// What the decompressed records of one round may take up while they wait to be sorted. This one refuses
// nothing: a longer round is split.
inline constexpr uint64_t kMaxDecompressedRound = uint64_t{256} << 20;

// A limit was passed. Damage is skipped, but this ends the run.
class LimitError : public Error {
 public:
  using Error::Error;
};

inline void check_limit(uint64_t count, uint64_t limit, const char* what) {
  if (count > limit) throw LimitError(fmt::format("the recording passes the limit of {} {}", limit, what));
}

}  // namespace ptscript::recording
