// A PEBS record in a trace is some blocks. A BBP packet opens one and gives its type, and each BIP after it
// is one numbered item. The SDM's chapter on PT lists them under "PEBS Output to Intel Processor Trace".
#include "samples/pebs.h"

#include <algorithm>
#include <bit>

#include "base/messages.h"
#include "samples/last_branches.h"
#include "samples/pebs_data_source.h"

namespace ptscript::samples {
namespace {

namespace has = recording::sample_type;
using Words = std::vector<uint64_t>;

enum Block : uint8_t { kRegisters = 1, kBasic = 4, kMemory = 5, kFirstLbr = 8, kLastLbr = 10, kXmm = 16 };
constexpr unsigned kItemsPerBlock = 32;

struct Item {
  unsigned block;
  unsigned number;
};
constexpr Item kRip{kRegisters, 1}, kRax{kRegisters, 2};
constexpr Item kIp{kBasic, 0}, kCounters{kBasic, 1}, kTimestamp{kBasic, 2};
constexpr Item kAddress{kMemory, 0}, kMemoryInfo{kMemory, 1}, kLatency{kMemory, 2}, kTsxInfo{kMemory, 3};

// The item for each of perf's registers: ax, bx, cx, dx, si, di, bp, sp, ip, flags, the six segment
// registers, which have none, and r8 to r15.
constexpr uint8_t kNone = kItemsPerBlock - 1;
constexpr std::array<uint8_t, 24> kRegisterItems = {
    2, 5, 3, 4, 8, 9, 7, 6, 1, 0, kNone, kNone, kNone, kNone, kNone, kNone, 10, 11, 12, 13, 14, 15, 16, 17};
constexpr unsigned kFirstXmmRegister = 32;

constexpr uint16_t kExactIp = 1 << 14;

uint64_t pair_of(int32_t low, int32_t high) {
  return static_cast<uint32_t>(low) | static_cast<uint64_t>(high) << 32;
}

}  // namespace

class Pebs::Items {
 public:
  explicit Items(std::span<const trace::Packet> packets) {
    unsigned block = 0;
    for (const trace::Packet& packet : packets) {
      if (packet.kind == trace::PacketKind::kBbp) {
        block = packet.payload & 0x1f;
        if (block == kRegisters) is_32_bit_ = (packet.payload & 0x80) != 0;
      } else if (block <= kXmm && packet.detail < kItemsPerBlock) {
        present_[block] |= 1U << packet.detail;
        values_[block][packet.detail] = packet.payload;
      }
    }
  }

  std::optional<uint64_t> operator[](Item item) const {
    if (((present_[item.block] >> item.number) & 1) == 0) return std::nullopt;
    return values_[item.block][item.number];
  }

  // Each of these appends a field in the form that a sample record has it.
  void add_branches(Words& words, const recording::Attr& attr) const {
    const size_t count = words.size();
    words.push_back(0);
    if ((attr.branch_sample_type & recording::branch_sample_type::kHwIndex) != 0)
      words.push_back(~uint64_t{0});
    for (unsigned block = kFirstLbr; block <= kLastLbr; block++) {
      for (unsigned first = 0; first + 2 < kItemsPerBlock; first += 3) {
        if (((present_[block] >> first) & 7) != 7) continue;
        const uint64_t info = values_[block][first + 2];
        words.insert(words.end(), {values_[block][first], values_[block][first + 1],
                                   flags_word_of({.mispredicted = info >> 63 != 0,
                                                  .predicted = info >> 63 == 0,
                                                  .in_transaction = (info >> 62 & 1) != 0,
                                                  .abort = (info >> 61 & 1) != 0,
                                                  .cycles = static_cast<uint16_t>(info)})});
        words[count]++;
      }
    }
    if ((attr.branch_sample_type & recording::branch_sample_type::kCounters) != 0)
      words.resize(words.size() + words[count]);
  }

  void add_registers(Words& words, uint64_t mask) const {
    if (present_[kRegisters] == 0 && present_[kXmm] == 0) return words.push_back(0);
    words.push_back(is_32_bit_ ? 1 : 2);
    for (; mask != 0; mask &= mask - 1) {
      const unsigned number = std::countr_zero(mask);
      const Item item =
          number >= kFirstXmmRegister
              ? Item{kXmm, number - kFirstXmmRegister}
              : Item{kRegisters, number < kRegisterItems.size() ? kRegisterItems[number] : kNone};
      words.push_back((*this)[item].value_or(0));
    }
  }

  // Newer cores put the cache's latency in the upper half, and the instruction's in the lower.
  uint64_t weight(bool as_struct) const {
    const uint64_t latency = (*this)[kLatency].value_or(0);
    const bool has_both = latency >> 32 != 0;
    uint64_t weight = has_both ? latency >> 32 & 0xffff : latency;
    if (weight == 0) weight = (*this)[kTsxInfo].value_or(0) & UINT32_MAX;
    return has_both && as_struct ? weight | (latency & 0xffff) << 32 : weight;
  }

  // An XABORT leaves its code in the top byte of EAX.
  uint64_t transaction() const {
    const uint64_t flags = (*this)[kTsxInfo].value_or(0) >> 32 & 0xff;
    const uint64_t ax = (*this)[kRax].value_or(0);
    return (flags & 2) != 0 && (ax & 1) != 0 ? flags | (ax >> 24 & 0xff) << 32 : flags;
  }

 private:
  std::array<uint32_t, kXmm + 1> present_{};
  std::array<std::array<uint64_t, kItemsPerBlock>, kXmm + 1> values_{};
  bool is_32_bit_ = false;
};

void Pebs::learn_from(const recording::Record& record) {
  if (const auto* counter = record.as<recording::AuxOutputHwId>()) {
    counters_[{trace_.config().per_cpu ? record.id.cpu : record.id.tid, counter->hw_id}] = {record.event,
                                                                                            record.id.id};
  }
}

void Pebs::expand(const Sample& at, const std::function<void(const Sample&)>& take) const {
  const Items items(at.event->data);
  const int32_t owner = trace_.config().per_cpu ? at.context->cpu : at.context->thread.tid;
  uint64_t overflowed = items[kCounters].value_or(0);
  if (overflowed != 0) {
    for (; overflowed != 0; overflowed &= overflowed - 1) {
      const auto counter = counters_.find({owner, std::countr_zero(overflowed)});
      if (counter == counters_.end()) break;
      make(at, items, counter->second, take);
    }
    if (overflowed == 0) return;
  }
  // Kernels before 5.16 do not tell of counters, and allow only one such event.
  const recording::Event& first = recording_.events()[at.source->index];
  if (std::ranges::count_if(catalog_.sources(), [](const Source& one) {
        return one.attr.has(recording::AttrFlag::kAuxOutput);
      }) > 1) {
    note("a PEBS record in the trace names no known counter, and is taken for {}", at.source->name);
  }
  make(at, items, {&first, first.ids.empty() ? 0 : first.ids.front()}, take);
}

void Pebs::make(const Sample& at, const Items& items, Counter counter,
                const std::function<void(const Sample&)>& take) const {
  const recording::Attr& attr = counter.event->attr;
  const machine::ThreadView& thread = at.context->thread;
  code::Site site;
  const code::Site nowhere;
  Sample sample{.source = &catalog_.of(*counter.event),
                .context = at.context,
                .time = items[kTimestamp] ? trace_.config().scale.to_time(*items[kTimestamp]) : at.time,
                .period = attr.has(recording::AttrFlag::kFreq) ? 0 : attr.sample_period,
                .ip = items[kIp].value_or(items[kRip].value_or(at.ip)),
                .addr = attr.samples(has::kAddr) ? items[kAddress].value_or(0) : 0,
                .site = &site,
                .target = &nowhere};
  if (const machine::Region* region = thread.find(sample.ip)) {
    site.image = region->image;
    site.offset = sample.ip - region->bias;
  }
  if (sample.ip == at.ip) sample.instruction = at.instruction;

  Words words = {0};  // room for the header
  const auto add = [&](uint64_t field, uint64_t value) {
    if (attr.samples(field)) words.push_back(value);
  };
  add(has::kIdentifier, counter.id);
  add(has::kIp, sample.ip);
  add(has::kTid, pair_of(thread.pid, thread.tid));
  add(has::kTime, sample.time);
  add(has::kAddr, sample.addr);
  add(has::kId, counter.id);
  add(has::kStreamId, counter.id);
  add(has::kCpu, pair_of(at.context->cpu, 0));
  add(has::kPeriod, sample.period);
  if (attr.samples(has::kRead)) {
    namespace read = recording::read_format;
    const uint64_t of_value = (attr.read_format & read::kGroup) != 0 ? 0 : read::kId | read::kLost;
    words.resize(words.size() + 1 +
                 std::popcount(attr.read_format & (read::kTimeEnabled | read::kTimeRunning | of_value)));
  }
  add(has::kCallchain, 0);
  add(has::kRaw, 4);  // its size, and four bytes that fill the word
  if (attr.samples(has::kBranchStack)) items.add_branches(words, attr);
  add(has::kRegsUser, 0);
  add(has::kStackUser, 0);
  add(has::kWeight | has::kWeightStruct, items.weight(attr.samples(has::kWeightStruct)));
  add(has::kDataSrc, pebs_data_source(items[kMemoryInfo], attr, recording_.features().cpuid));
  add(has::kTransaction, items.transaction());
  if (attr.samples(has::kRegsIntr)) items.add_registers(words, attr.sample_regs_intr);
  for (const uint64_t field :
       {has::kPhysAddr, has::kCgroup, has::kDataPageSize, has::kCodePageSize, has::kAux})
    add(field, 0);

  const auto mode =
      sample.ip >= trace_.machine().kernel_start() ? recording::CpuMode::kKernel : recording::CpuMode::kUser;
  recording::Record record{.type = recording::RecordType::kSample,
                           .misc = static_cast<uint16_t>(static_cast<uint16_t>(mode) | kExactIp),
                           .bytes = {reinterpret_cast<const uint8_t*>(words.data()), 8 * words.size()},
                           .event = counter.event};
  recording::read_body(record, std::endian::native);
  sample.record = &record;
  take(sample);
}

}  // namespace ptscript::samples
