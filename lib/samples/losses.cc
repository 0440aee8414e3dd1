#include "samples/losses.h"

#include <array>

#include "base/messages.h"
#include "trace/flow.h"

namespace ptscript::samples {
namespace {

using trace::ErrorCode;

struct Loss {
  ErrorCode code;
  std::string_view what;
  std::string_view remedy;
};

constexpr std::array kLosses = {
    Loss{ErrorCode::kOverflow, "overflows in the processor", "trace less, with --filter or without cyc"},
    Loss{ErrorCode::kLostData, "gaps where the trace buffer was full", "record with a larger -m,SIZE"},
    Loss{ErrorCode::kBadPacket, "bad packets", "the file is damaged, so copy or record it again"},
    Loss{ErrorCode::kMismatch, "places where the trace did not fit the code",
         "`ptscript info` shows which files are in use"},
};

}  // namespace

void Losses::add(const recording::Record& record) {
  if (const auto* lost = record.as<recording::Lost>()) records_ += lost->count;
}

void Losses::report() const {
  for (const Loss& loss : kLosses) {
    if (const auto count = errors_.find(static_cast<uint32_t>(loss.code)); count != errors_.end()) {
      note("{}: {}; {}", loss.what, count->second, loss.remedy);
    }
  }
  if (records_ != 0) note("records that the kernel dropped: {}; record with a larger -m", records_);
}

}  // namespace ptscript::samples
