#pragma once

#include <cstdint>

namespace ptscript::code {

// What kind of branch a sample is. The values are those of perf's dlfilter interface.
using Flags = uint16_t;

namespace flag {
inline constexpr Flags kBranch = 1 << 0;
inline constexpr Flags kCall = 1 << 1;
inline constexpr Flags kReturn = 1 << 2;
inline constexpr Flags kConditional = 1 << 3;
inline constexpr Flags kSyscall = 1 << 4;
inline constexpr Flags kAsync = 1 << 5;
inline constexpr Flags kInterrupt = 1 << 6;
inline constexpr Flags kTxAbort = 1 << 7;
inline constexpr Flags kTraceBegin = 1 << 8;
inline constexpr Flags kTraceEnd = 1 << 9;
inline constexpr Flags kInTx = 1 << 10;
inline constexpr Flags kVmEntry = 1 << 11;
inline constexpr Flags kVmExit = 1 << 12;
inline constexpr Flags kInterruptsOff = 1 << 13;
inline constexpr Flags kInterruptsToggle = 1 << 14;

// These describe the processor, not the branch.
inline constexpr Flags kState = kInTx | kInterruptsOff | kInterruptsToggle;
}  // namespace flag

}  // namespace ptscript::code
