#pragma once

#include <cstdint>

#include "base/byte_reader.h"
#include "recording/abi.h"

namespace ptscript::recording {

// The one-bit fields of perf_event_attr, by position.
enum class AttrFlag : uint8_t {
  kDisabled,
  kInherit,
  kPinned,
  kExclusive,
  kExcludeUser,
  kExcludeKernel,
  kExcludeHv,
  kExcludeIdle,
  kMmap,
  kComm,
  kFreq,
  kInheritStat,
  kEnableOnExec,
  kTask,
  kWatermark,
  kMmapData = 17,  // after the two bits of precise_ip
  kSampleIdAll,
  kExcludeHost,
  kExcludeGuest,
  kExcludeCallchainKernel,
  kExcludeCallchainUser,
  kMmap2,
  kCommExec,
  kUseClockid,
  kContextSwitch,
  kWriteBackward,
  kNamespaces,
  kKsymbol,
  kBpfEvent,
  kAuxOutput,
  kCgroup,
  kTextPoke,
  kBuildId,
  kInheritThread,
  kRemoveOnExec,
  kSigtrap,
  kDeferCallchain,
  kDeferOutput,
};

// perf_event_attr. Members that the recorder's version lacked are 0.
struct Attr {
  uint32_t type = 0;
  uint32_t size = 0;
  uint64_t config = 0;
  uint64_t sample_period = 0;  // a frequency, with AttrFlag::kFreq
  uint64_t sample_type = 0;
  uint64_t read_format = 0;
  uint64_t flags = 0;  // bit N is AttrFlag N, whatever the recorder's byte order
  uint8_t precise_ip = 0;
  uint32_t wakeup_events = 0;
  uint32_t bp_type = 0;
  uint64_t config1 = 0;  // or bp_addr
  uint64_t config2 = 0;  // or bp_len
  uint64_t branch_sample_type = 0;
  uint64_t sample_regs_user = 0;
  uint32_t sample_stack_user = 0;
  int32_t clockid = 0;
  uint64_t sample_regs_intr = 0;
  uint32_t aux_watermark = 0;
  uint16_t sample_max_stack = 0;
  uint32_t aux_sample_size = 0;
  bool aux_start_paused = false;
  bool aux_pause = false;
  bool aux_resume = false;
  uint64_t sig_data = 0;
  uint64_t config3 = 0;
  uint64_t config4 = 0;

  bool has(AttrFlag flag) const { return ((flags >> static_cast<unsigned>(flag)) & 1) != 0; }
  // Whether samples carry any of these sample_type bits.
  bool samples(uint64_t bits) const { return (sample_type & bits) != 0; }
};

// Consumes as many bytes as the attribute's own size field says.
Attr read_attr(ByteReader& reader);

}  // namespace ptscript::recording
