#include "print/branch_stack.h"
#include "print/columns.h"
#include "print/fields.h"
#include "print/listing.h"
#include "print/recorded_columns.h"
#include "print/synth.h"
#include "print/tracepoints.h"

namespace ptscript::print {
namespace {

namespace has = recording::sample_type;
using enum Field;
using enum Slot;

constexpr uint8_t only(EventType type) { return 1 << static_cast<unsigned>(type); }
constexpr uint8_t kAll = 0xff;
constexpr uint8_t kPlaced = kAll & ~only(EventType::kTracepoint);
constexpr uint8_t kCounted = kPlaced & ~only(EventType::kSynthesized);
constexpr uint8_t kRaw = only(EventType::kRaw);
constexpr auto kStrict = FieldInfo::kStrict;
constexpr auto kLenient = FieldInfo::kLenient;

// Within a slot, fields are printed in this order.
constexpr std::array<FieldInfo, static_cast<size_t>(kCount)> kTable = {{
    {kMachinePid, "machine_pid"},  // these two show only for a guest
    {kVcpu, "vcpu"},
    {kComm, "comm", kAll},
    {kPid, "pid", 0, has::kTid},
    {kTid, "tid", kAll, has::kTid},
    {kCpu, "cpu", kAll, has::kCpu, kLenient},
    {kMisc, "misc"},
    {kTod, "tod"},
    {kTime, "time", kAll, has::kTime},
    {kPeriod, "period", kCounted},
    {kEvent, "event", kAll},

    {kCallIndent, "callindent"},
    {kTrace, "trace", only(EventType::kTracepoint), 0, kStrict, write_trace, kLead},
    {kSynth, "synth", only(EventType::kSynthesized), 0, kStrict, write_synth, kLead},
    {kAddr, "addr", kRaw, has::kAddr, kLenient, write_addr, kLead},
    {kDataSrc, "data_src", kRaw, has::kDataSrc, kLenient, write_data_source, kLead},
    {kWeight, "weight", kRaw, has::kWeight | has::kWeightStruct, kLenient, write_weight, kLead},
    {kInsLat, "ins_lat", kRaw, has::kWeightStruct, kStrict, write_instruction_latency, kLead},
    {kRetireLat, "retire_lat", kRaw, has::kWeightStruct, kStrict, write_retire_latency, kLead},
    {kCgroup, "cgroup", 0, has::kCgroup, kStrict, write_cgroup, kLead},

    {kIp, "ip", kPlaced, has::kIp},
    {kSym, "sym", kPlaced},
    {kSymOff, "symoff", kPlaced},
    {kDso, "dso", kPlaced},
    {kDsOff, "dsoff"},
    {kSrcLine, "srcline"},

    {kIRegs, "iregs", 0, has::kRegsIntr, kLenient, write_interrupt_registers, kMiddle},
    {kURegs, "uregs", 0, has::kRegsUser, kStrict, write_user_registers, kMiddle},
    {kBrStack, "brstack", 0, 0, kStrict, write_branch_stack, kMiddle},
    {kBrStackSym, "brstacksym", 0, 0, kStrict, write_branch_stack, kMiddle},
    {kBrStackOff, "brstackoff", 0, 0, kStrict, write_branch_stack, kMiddle},
    {kBpfOutput, "bpf-output", only(EventType::kSoftware), 0, kStrict, write_bpf_output, kMiddle},

    {kInsnLen, "insnlen"},
    {kInsn, "insn"},
    {kDisasm, "disasm"},

    {kBrStackInsn, "brstackinsn", 0, 0, kStrict, write_listing, kTail, kTail},
    {kBrStackInsnLen, "brstackinsnlen", 0, 0, kStrict, write_listing, kTail, kTail},
    {kBrStackDisasm, "brstackdisasm", 0, 0, kStrict, write_listing, kTail, kTail},
    {kBrCntr, "brcntr"},
    {kPhysAddr, "phys_addr", kRaw, has::kPhysAddr, kLenient, write_physical_address, kTail},
    {kDataPageSize, "data_page_size", kRaw, has::kDataPageSize, kStrict, write_data_page_size, kTail},
    {kCodePageSize, "code_page_size", kRaw, has::kCodePageSize, kStrict, write_code_page_size, kTail},
    {kAccess, "access", 0, 0, kStrict, write_access, kTail, kTail},
    {kIpc, "ipc", 0, 0, kStrict, write_ipc, kTail, kMiddle},

    {kSrcCode, "srccode", 0, 0, kStrict, write_source_code, kBelow, kBelow},
    {kMetric, "metric"},
}};

}  // namespace

std::span<const FieldInfo> field_table() { return kTable; }

}  // namespace ptscript::print
