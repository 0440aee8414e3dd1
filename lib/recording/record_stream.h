// The data section is a chain: each record's header gives its size, and so the place of the next.
// Two types break the rule. AUXTRACE and TRACING_DATA are followed by a payload that their size leaves
// out, since the size has 16 bits.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "recording/recording.h"

namespace ptscript::recording {

// A record whose body is still unread.
struct RawRecord {
  RecordType type{};
  uint16_t misc = 0;
  bool was_compressed = false;
  uint32_t file = 0;
  uint64_t offset = 0;
  Bytes bytes;
  const SharedBuffer* buffer = nullptr;
  uint64_t payload_size = 0;

  // Makes `record` this one, ready for read_body.
  void copy_to(Record& record) const {
    record.type = type;
    record.misc = misc;
    record.was_compressed = was_compressed;
    record.file = file;
    record.offset = offset;
    record.bytes = bytes;
    record.buffer = buffer;
    record.payload_size = payload_size;
  }
};

// Reads the header at the start of `bytes` into `record`, and returns the size that it claims.
inline size_t read_record_header(Bytes bytes, std::endian order, RawRecord& record) {
  ByteReader reader(bytes, "a record", order);
  record.type = static_cast<RecordType>(reader.u32());
  record.misc = reader.u16();
  return reader.u16();
}

// The records of one file, as they lie. Where the chain is broken, it reports the damage and picks the
// chain up again further on.
class RecordStream {
 public:
  RecordStream(const Recording& recording, uint32_t file);

  // False at the end. The record's bytes last until the next call.
  bool next(RawRecord& record);
  uint64_t position() const { return position_; }

 private:
  Bytes look(uint64_t offset, size_t size);
  void fill(uint64_t offset, size_t size);
  size_t read_head(uint64_t offset, RawRecord& record);
  bool starts_chain(uint64_t offset);
  uint64_t find_chain(uint64_t offset);
  void skip_damage();
  void shorten_payload(uint64_t start, RawRecord& record);

  const Recording& recording_;
  const DataFile& data_;
  uint32_t file_;
  std::endian order_;
  uint64_t position_;
  uint64_t end_;

  SharedBuffer buffer_;
  Bytes window_;  // the part of buffer_ that holds the file's bytes from window_offset_ on
  uint64_t window_offset_ = 0;
  size_t read_ahead_ = 0;
};

}  // namespace ptscript::recording
