// The numbers of the kernel's perf_event ABI. They are spelled here because a recording may come from
// a newer kernel than the headers that ptscript is built with.
#pragma once

#include <cstdint>

namespace ptscript::recording {

// perf_event_attr.type. Higher numbers are given out at boot: see Features::pmu_name.
namespace event_type {
inline constexpr uint32_t kHardware = 0;
inline constexpr uint32_t kSoftware = 1;
inline constexpr uint32_t kTracepoint = 2;
inline constexpr uint32_t kHardwareCache = 3;
inline constexpr uint32_t kRaw = 4;
inline constexpr uint32_t kBreakpoint = 5;
}  // namespace event_type

// perf_event_attr.config of the software events that count nothing.
namespace software_event {
inline constexpr uint64_t kDummy = 9;
inline constexpr uint64_t kBpfOutput = 10;
}  // namespace software_event

namespace sample_type {
inline constexpr uint64_t kIp = 1 << 0;
inline constexpr uint64_t kTid = 1 << 1;
inline constexpr uint64_t kTime = 1 << 2;
inline constexpr uint64_t kAddr = 1 << 3;
inline constexpr uint64_t kRead = 1 << 4;
inline constexpr uint64_t kCallchain = 1 << 5;
inline constexpr uint64_t kId = 1 << 6;
inline constexpr uint64_t kCpu = 1 << 7;
inline constexpr uint64_t kPeriod = 1 << 8;
inline constexpr uint64_t kStreamId = 1 << 9;
inline constexpr uint64_t kRaw = 1 << 10;
inline constexpr uint64_t kBranchStack = 1 << 11;
inline constexpr uint64_t kRegsUser = 1 << 12;
inline constexpr uint64_t kStackUser = 1 << 13;
inline constexpr uint64_t kWeight = 1 << 14;
inline constexpr uint64_t kDataSrc = 1 << 15;
inline constexpr uint64_t kIdentifier = 1 << 16;
inline constexpr uint64_t kTransaction = 1 << 17;
inline constexpr uint64_t kRegsIntr = 1 << 18;
inline constexpr uint64_t kPhysAddr = 1 << 19;
inline constexpr uint64_t kAux = 1 << 20;
inline constexpr uint64_t kCgroup = 1 << 21;
inline constexpr uint64_t kDataPageSize = 1 << 22;
inline constexpr uint64_t kCodePageSize = 1 << 23;
inline constexpr uint64_t kWeightStruct = 1 << 24;
}  // namespace sample_type

namespace read_format {
inline constexpr uint64_t kTimeEnabled = 1 << 0;
inline constexpr uint64_t kTimeRunning = 1 << 1;
inline constexpr uint64_t kId = 1 << 2;
inline constexpr uint64_t kGroup = 1 << 3;
inline constexpr uint64_t kLost = 1 << 4;
}  // namespace read_format

namespace branch_sample_type {
inline constexpr uint64_t kAny = 1 << 3;
inline constexpr uint64_t kCallStack = 1 << 11;
inline constexpr uint64_t kHwIndex = 1 << 17;
inline constexpr uint64_t kCounters = 1 << 19;
}  // namespace branch_sample_type

// The low bits of perf_event_header.misc.
enum class CpuMode : uint8_t { kUnknown, kKernel, kUser, kHypervisor, kGuestKernel, kGuestUser };

// Its other bits, whose meaning depends on the type of the record.
namespace misc {
inline constexpr uint16_t kCpuModeMask = 7;
inline constexpr uint16_t kMmapData = 1 << 13;
inline constexpr uint16_t kCommExec = 1 << 13;
inline constexpr uint16_t kForkExec = 1 << 13;
inline constexpr uint16_t kSwitchOut = 1 << 13;
inline constexpr uint16_t kExactIp = 1 << 14;
inline constexpr uint16_t kSwitchOutPreempt = 1 << 14;
inline constexpr uint16_t kMmapBuildId = 1 << 14;
inline constexpr uint16_t kBuildIdSize = 1 << 15;
inline constexpr uint16_t kLostSamplesBpf = 1 << 15;
}  // namespace misc

// Entries of a call chain that are no address, but say whose addresses follow.
namespace context {
inline constexpr uint64_t kHypervisor = -uint64_t{32};
inline constexpr uint64_t kKernel = -uint64_t{128};
inline constexpr uint64_t kUser = -uint64_t{512};
inline constexpr uint64_t kUserDeferred = -uint64_t{640};  // a cookie follows: see DeferredCallchain
inline constexpr uint64_t kGuest = -uint64_t{2048};
inline constexpr uint64_t kGuestKernel = -uint64_t{2176};
inline constexpr uint64_t kGuestUser = -uint64_t{2560};
inline constexpr uint64_t kLowest = -uint64_t{4095};
}  // namespace context

// The value of a C bit field in a 64-bit word. `first` counts in the order of declaration, which
// starts at the top of the word on a big-endian machine.
constexpr uint64_t bit_field(uint64_t word, unsigned first, unsigned width, bool big_endian) {
  return (word >> (big_endian ? 64 - first - width : first)) & ((uint64_t{1} << width) - 1);
}

}  // namespace ptscript::recording
