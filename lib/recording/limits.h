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

// Most samples pass through, but the side band and AUX data are kept. Compression could make a small file
// hold any amount of those, so they must stay in proportion to its size. With their times, perf's records
// take about three bytes each at best.
class ExpansionBudget {
 public:
  void earn(uint64_t compressed_size) { allowed_ += kRecordsPerByte * compressed_size; }
  void spend(uint64_t record_size) {
    spent_ += 1 + record_size / kRecordSize;
    if (spent_ > allowed_) {
      throw LimitError(
          fmt::format("the recording passes the limit of {} compressed records of side band or trace, and {} "
                      "more for each byte of them",
                      kFreeRecords, kRecordsPerByte));
    }
  }

 private:
  static constexpr uint64_t kFreeRecords = 1 << 18;
  static constexpr uint64_t kRecordsPerByte = 2;
  static constexpr uint64_t kRecordSize = 256;  // a longer record counts as several

  uint64_t allowed_ = kFreeRecords;
  uint64_t spent_ = 0;
};

}  // namespace ptscript::recording
