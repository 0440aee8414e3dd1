// A sample is the fields that its event's sample_type asks for, end to end, with nothing to mark them.
// Their order is not that of the bits: it is the order of read_sample below.
#include "recording/sample.h"

#include <algorithm>

namespace ptscript::recording {
namespace {

using namespace sample_type;

size_t count_of(uint64_t bits, uint64_t among) { return std::popcount(bits & among); }

size_t words_in_value(uint64_t format) { return 1 + count_of(format, read_format::kId | read_format::kLost); }

void read_thread(ByteReader& reader, SampleId& id) {
  id.pid = reader.i32();
  id.tid = reader.i32();
}

void read_ids_and_cpu(ByteReader& reader, const Attr& attr, SampleId& id) {
  if (attr.samples(kId)) id.id = reader.u64();
  if (attr.samples(kStreamId)) id.stream_id = reader.u64();
  if (attr.samples(kCpu)) {
    id.cpu = reader.i32();
    reader.skip(4);
  }
}

BranchStack read_branch_stack(ByteReader& reader, const Attr& attr) {
  BranchStack stack;
  const uint64_t count = reader.u64();
  if ((attr.branch_sample_type & branch_sample_type::kHwIndex) != 0) stack.hw_index = reader.u64();
  stack.words = Words(reader, count, 3);
  if ((attr.branch_sample_type & branch_sample_type::kCounters) != 0) stack.counters = Words(reader, count);
  return stack;
}

Registers read_registers(ByteReader& reader, uint64_t mask) {
  const uint64_t abi = reader.u64();
  if (abi == 0) return {};
  return {abi, mask, Words(reader, std::popcount(mask))};
}

void read_user_stack(ByteReader& reader, Sample& sample) {
  sample.user_stack_offset = 8 + reader.position();
  const Bytes room = reader.bytes(reader.u64());
  if (!room.empty()) sample.user_stack = room.first(std::min<uint64_t>(reader.u64(), room.size()));
}

void read_weight(ByteReader& reader, const Attr& attr, Sample& sample) {
  sample.weight = reader.u64();
  if (!attr.samples(kWeightStruct)) return;
  sample.instruction_latency = sample.weight >> 32;
  sample.weight3 = sample.weight >> 48;
  sample.weight &= 0xffffffff;
}

std::optional<uint64_t> word_from_start(const Words& words, size_t before) {
  return before < words.size() ? std::optional(words[before]) : std::nullopt;
}

std::optional<uint64_t> word_from_end(const Words& words, size_t after) {
  return after < words.size() ? std::optional(words[words.size() - 1 - after]) : std::nullopt;
}

}  // namespace

size_t ReadValues::size() const {
  if ((format & read_format::kGroup) == 0) return words.empty() ? 0 : 1;
  return words.size() / words_in_value(format);
}

ReadValues::Value ReadValues::operator[](size_t index) const {
  size_t word = index * words_in_value(format);
  Value value{words[word++]};
  if ((format & read_format::kGroup) == 0)
    word += count_of(format, read_format::kTimeEnabled | read_format::kTimeRunning);
  if ((format & read_format::kId) != 0) value.id = words[word++];
  if ((format & read_format::kLost) != 0) value.lost = words[word];
  return value;
}

// A group has its count, the times, then the values. A lone value has the times in its midst.
ReadValues read_values(ByteReader& reader, uint64_t format) {
  ReadValues values{.format = format};
  ByteReader start = reader;
  const uint64_t count = reader.u64();
  if ((format & read_format::kTimeEnabled) != 0) values.time_enabled = reader.u64();
  if ((format & read_format::kTimeRunning) != 0) values.time_running = reader.u64();
  if ((format & read_format::kGroup) != 0) {
    values.words = Words(reader, count, words_in_value(format));
  } else {
    reader.skip(8 * (words_in_value(format) - 1));
    values.words = Words(start, (reader.position() - start.position()) / 8);
  }
  return values;
}

BranchStack::Entry BranchStack::operator[](size_t index) const {
  const auto field = [&](unsigned first, unsigned width) {
    return bit_field(words[3 * index + 2], first, width, words.order() == std::endian::big);
  };
  return {
      .from = words[3 * index],
      .to = words[3 * index + 1],
      .mispredicted = field(0, 1) != 0,
      .predicted = field(1, 1) != 0,
      .in_transaction = field(2, 1) != 0,
      .abort = field(3, 1) != 0,
      .cycles = static_cast<uint16_t>(field(4, 16)),
      .type = static_cast<uint8_t>(field(20, 4)),
      .speculation = static_cast<uint8_t>(field(24, 2)),
      .new_type = static_cast<uint8_t>(field(26, 4)),
      .privilege = static_cast<uint8_t>(field(30, 3)),
      .reserved = field(33, 31),
      .counters = counters.empty() ? 0 : counters[index],
  };
}

void read_sample(ByteReader reader, const Attr& attr, SampleId& id, Sample& sample) {
  sample.order = reader.order();
  if (attr.samples(kIdentifier)) id.id = reader.u64();
  if (attr.samples(kIp)) sample.ip = reader.u64();
  if (attr.samples(kTid)) read_thread(reader, id);
  if (attr.samples(kTime)) id.time = reader.u64();
  if (attr.samples(kAddr)) sample.addr = reader.u64();
  read_ids_and_cpu(reader, attr, id);
  sample.period = attr.samples(kPeriod) ? reader.u64() : attr.sample_period;
  if (attr.samples(kRead)) sample.read = read_values(reader, attr.read_format);
  if (attr.samples(kCallchain)) sample.callchain = Words(reader, reader.u64());
  if (attr.samples(kRaw)) sample.raw = reader.bytes(reader.u32());
  if (attr.samples(kBranchStack)) sample.branch_stack = read_branch_stack(reader, attr);
  if (attr.samples(kRegsUser)) sample.user_registers = read_registers(reader, attr.sample_regs_user);
  if (attr.samples(kStackUser)) read_user_stack(reader, sample);
  if (attr.samples(kWeight | kWeightStruct)) read_weight(reader, attr, sample);
  if (attr.samples(kDataSrc)) sample.data_src = reader.u64();
  if (attr.samples(kTransaction)) sample.transaction = reader.u64();
  if (attr.samples(kRegsIntr)) sample.interrupt_registers = read_registers(reader, attr.sample_regs_intr);
  if (attr.samples(kPhysAddr)) sample.phys_addr = reader.u64();
  if (attr.samples(kCgroup)) sample.cgroup = reader.u64();
  if (attr.samples(kDataPageSize)) sample.data_page_size = reader.u64();
  if (attr.samples(kCodePageSize)) sample.code_page_size = reader.u64();
  if (attr.samples(kAux)) sample.aux = reader.bytes(reader.u64());
}

void read_off_cpu(ByteReader raw, SampleId& id, Sample& sample) {
  read_thread(raw, id);
  sample.period = raw.u64();
  sample.callchain = Words(raw, raw.u64());
  if (sample.callchain.size() > 1) sample.ip = sample.callchain[1];
  sample.cgroup = raw.u64();
}

size_t trailer_size(const Attr& attr) {
  if (!attr.has(AttrFlag::kSampleIdAll)) return 0;
  return 8 * count_of(attr.sample_type, kTid | kTime | kId | kStreamId | kCpu | kIdentifier);
}

SampleId read_trailer(ByteReader reader, const Attr& attr) {
  SampleId id;
  if (!attr.has(AttrFlag::kSampleIdAll)) return id;
  if (attr.samples(kTid)) read_thread(reader, id);
  if (attr.samples(kTime)) id.time = reader.u64();
  read_ids_and_cpu(reader, attr, id);
  if (attr.samples(kIdentifier)) id.id = reader.u64();
  return id;
}

std::optional<uint64_t> peek_id(const Words& words, bool is_sample, const Attr& attr) {
  if (!attr.samples(kId | kIdentifier)) return std::nullopt;
  const uint64_t others = attr.samples(kIdentifier) ? 0 : attr.sample_type;
  if (is_sample) return word_from_start(words, count_of(others, kIp | kTid | kTime | kAddr));
  if (!attr.has(AttrFlag::kSampleIdAll)) return std::nullopt;
  return word_from_end(words, count_of(others, kStreamId | kCpu));
}

std::optional<uint64_t> peek_time(const Words& words, bool is_sample, const Attr& attr) {
  if (!attr.samples(kTime)) return std::nullopt;
  if (is_sample) return word_from_start(words, count_of(attr.sample_type, kIdentifier | kIp | kTid));
  if (!attr.has(AttrFlag::kSampleIdAll)) return std::nullopt;
  return word_from_end(words, count_of(attr.sample_type, kId | kStreamId | kCpu | kIdentifier));
}

}  // namespace ptscript::recording
