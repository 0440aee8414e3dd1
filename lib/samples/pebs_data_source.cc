#include "samples/pebs_data_source.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

namespace ptscript::samples {
namespace {

constexpr uint64_t level(uint64_t bits, uint64_t number) {
  return bits << PERF_MEM_LVL_SHIFT | number << PERF_MEM_LVLNUM_SHIFT;
}
constexpr uint64_t hit(uint64_t bits, uint64_t number) { return level(bits | PERF_MEM_LVL_HIT, number); }

// Where the data was.
constexpr uint64_t kRemote = PERF_MEM_S(REMOTE, REMOTE);
constexpr uint64_t kPastL3 = level(PERF_MEM_LVL_MISS, PERF_MEM_LVLNUM_L3);
constexpr uint64_t kL1 = hit(PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1);
constexpr uint64_t kFillBuffer = hit(PERF_MEM_LVL_LFB, PERF_MEM_LVLNUM_LFB);
constexpr uint64_t kL2 = hit(PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2);
constexpr uint64_t kL3 = hit(PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3);
constexpr uint64_t kRemoteCache = hit(PERF_MEM_LVL_REM_CCE1, PERF_MEM_LVLNUM_L3) | kRemote;
constexpr uint64_t kRam = hit(PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVLNUM_RAM);
constexpr uint64_t kRemoteL3 = hit(PERF_MEM_LVL_REM_RAM1, PERF_MEM_LVLNUM_L3) | kRemote;
constexpr uint64_t kRemoteRam = hit(0, PERF_MEM_LVLNUM_RAM) | kRemote;
constexpr uint64_t kOneHop = PERF_MEM_S(LVL, REM_RAM1);
constexpr uint64_t kIo = hit(PERF_MEM_LVL_IO, PERF_MEM_LVLNUM_NA);
constexpr uint64_t kUncached = hit(PERF_MEM_LVL_UNC, PERF_MEM_LVLNUM_NA);

// What the other caches said.
constexpr uint64_t kUntold = PERF_MEM_S(SNOOP, NA);
constexpr uint64_t kUnasked = PERF_MEM_S(SNOOP, NONE);
constexpr uint64_t kMissed = PERF_MEM_S(SNOOP, MISS);
constexpr uint64_t kShared = PERF_MEM_S(SNOOP, HIT);
constexpr uint64_t kModified = PERF_MEM_S(SNOOP, HITM);
constexpr uint64_t kForwarded = PERF_MEM_S(SNOOPX, FWD);

// The info is an encoding of the source, and then bits for a lock, a TLB miss and a blocked load.
struct Core {
  unsigned encoding_bits;
  std::array<uint64_t, 16> sources;
};

constexpr Core kGracemont = {
    4,
    {kPastL3 | kUntold, kL1 | kUnasked, kFillBuffer | kUnasked, kL2 | kUnasked, kL3 | kUnasked, kL3 | kShared,
     kL3 | kModified, kL3 | kModified, kL3 | kForwarded, kRemoteCache | kModified, kRam | kShared,
     kRemoteL3 | kShared, kRam | kUnasked | kMissed, kRemoteRam | kOneHop | kUnasked | kMissed,
     kIo | kUnasked, kUncached | kUnasked}};

constexpr Core kCrestmont = {
    5,
    {kPastL3 | kUntold, kL1 | kUnasked, kFillBuffer | kUnasked, kL2 | kUnasked, kL3 | kUnasked, kL3 | kMissed,
     kL3 | kShared, kL3 | kForwarded, kL3 | kModified, kRemoteCache | kModified, kRam | kUnasked,
     kRemoteRam | kUnasked, kRemoteRam | kForwarded, kRemoteRam | kModified, kIo | kUnasked,
     kUncached | kUnasked}};

struct Model {
  std::string_view cpuid;
  const Core& core;
};
constexpr std::array kModels = {Model{"GenuineIntel,6,190,", kGracemont},
                                Model{"GenuineIntel,6,175,", kCrestmont},
                                Model{"GenuineIntel,6,182,", kCrestmont}};

// The two events whose records have the info.
constexpr uint16_t kLoadLatency = 0x5d0;
constexpr uint16_t kStoreLatency = 0x6d0;

}  // namespace

const uint64_t kNoDataSource = PERF_MEM_S(OP, NA) | level(PERF_MEM_LVL_NA, PERF_MEM_LVLNUM_NA) | kUntold |
                               PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA);

uint64_t pebs_data_source(std::optional<uint64_t> info, const recording::Attr& attr, std::string_view cpuid) {
  const auto* model =
      std::ranges::find_if(kModels, [&](const Model& one) { return cpuid.starts_with(one.cpuid); });
  const auto event = static_cast<uint16_t>(attr.config);
  if (!info || model == kModels.end() || attr.type != PERF_TYPE_RAW ||
      (event != kLoadLatency && event != kStoreLatency)) {
    return kNoDataSource;
  }
  const uint64_t bits = *info >> model->core.encoding_bits;
  const uint64_t tlb = (bits & 2) != 0 ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT) | PERF_MEM_S(TLB, L1);
  return PERF_MEM_S(OP, LOAD) | model->core.sources[*info & 15] |
         ((bits & 1) != 0 ? PERF_MEM_S(LOCK, LOCKED) : 0) | tlb | PERF_MEM_S(TLB, L2) |
         ((bits & 4) != 0 ? PERF_MEM_S(BLK, DATA) : PERF_MEM_S(BLK, NA));
}

}  // namespace ptscript::samples
