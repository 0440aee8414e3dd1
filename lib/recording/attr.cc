#include "recording/attr.h"

#include <algorithm>
#include <array>

namespace ptscript::recording {
namespace {

constexpr uint32_t kFirstSize = 64;  // what a size of 0 stands for
constexpr uint32_t kKnownSize = 144;
constexpr unsigned kPreciseIp = 15;

void read_flags(ByteReader& reader, Attr& attr) {
  const bool big_endian = reader.order() == std::endian::big;
  const uint64_t word = reader.u64();
  for (unsigned bit = 0; bit < 64; bit++) attr.flags |= bit_field(word, bit, 1, big_endian) << bit;
  attr.precise_ip = bit_field(word, kPreciseIp, 2, big_endian);
}

void read_aux_action(ByteReader& reader, Attr& attr) {
  const bool big_endian = reader.order() == std::endian::big;
  const uint64_t word = uint64_t{reader.u32()} << (big_endian ? 32 : 0);
  attr.aux_start_paused = bit_field(word, 0, 1, big_endian) != 0;
  attr.aux_pause = bit_field(word, 1, 1, big_endian) != 0;
  attr.aux_resume = bit_field(word, 2, 1, big_endian) != 0;
}

}  // namespace

Attr read_attr(ByteReader& reader) {
  Attr attr;
  attr.type = reader.u32();
  attr.size = reader.u32();
  if (attr.size == 0) attr.size = kFirstSize;
  if (attr.size < kFirstSize) fail("an event's attribute has only {} bytes", attr.size);

  const Bytes recorded = reader.bytes(attr.size - 8);
  std::array<uint8_t, kKnownSize - 8> padded{};
  std::copy_n(recorded.begin(), std::min(recorded.size(), padded.size()), padded.begin());
  ByteReader fields(padded, "an attribute", reader.order());

  attr.config = fields.u64();
  attr.sample_period = fields.u64();
  attr.sample_type = fields.u64();
  attr.read_format = fields.u64();
  read_flags(fields, attr);
  attr.wakeup_events = fields.u32();
  attr.bp_type = fields.u32();
  attr.config1 = fields.u64();
  attr.config2 = fields.u64();
  attr.branch_sample_type = fields.u64();
  attr.sample_regs_user = fields.u64();
  attr.sample_stack_user = fields.u32();
  attr.clockid = fields.i32();
  attr.sample_regs_intr = fields.u64();
  attr.aux_watermark = fields.u32();
  attr.sample_max_stack = fields.u16();
  fields.skip(2);
  attr.aux_sample_size = fields.u32();
  read_aux_action(fields, attr);
  attr.sig_data = fields.u64();
  attr.config3 = fields.u64();
  attr.config4 = fields.u64();
  return attr;
}

}  // namespace ptscript::recording
