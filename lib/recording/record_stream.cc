#include "recording/record_stream.h"

#include <algorithm>

namespace ptscript::recording {
namespace {

constexpr size_t kLeastReadAhead = 4 << 10;
constexpr size_t kMostReadAhead = 256 << 10;

// Types are handed out in sequence: one that is far beyond the known ones is damage, not news.
constexpr uint32_t kHighestLikelyType = 0xffff;

// So many records of known types in a row are no accident.
constexpr int kConvincingChain = 4;

}  // namespace

RecordStream::RecordStream(const Recording& recording, uint32_t file)
    : recording_(recording),
      data_(recording.files()[file]),
      file_(file),
      order_(recording.header().order),
      position_(data_.begin),
      end_(data_.end) {}

// Reads ever more at a time, but starts small after a jump, so that hopping over AUX data reads little of it.
void RecordStream::fill(uint64_t offset, size_t size) {
  const bool follows_on = offset >= window_offset_ && offset <= window_offset_ + window_.size();
  read_ahead_ = follows_on ? std::clamp(2 * read_ahead_, kLeastReadAhead, kMostReadAhead) : kLeastReadAhead;
  const size_t wanted = std::min<uint64_t>(std::max(size, read_ahead_), end_ - offset);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  window_ = Bytes(buffer_).first(data_.file.read(offset, std::span(buffer_).first(wanted)));
  window_offset_ = offset;
  if (window_.size() < wanted) {
    end_ = offset + window_.size();
    recording_.report_damage(fmt::format(
        "{} shrank while it was read: the records from offset {} on are missing", data_.file.path(), end_));
  }
}

// Empty if the data ends sooner.
inline Bytes RecordStream::look(uint64_t offset, size_t size) {
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    if (offset + size > end_) return {};
    fill(offset, size);
    if (window_.size() < size) return {};
  }
  return window_.subspan(offset - window_offset_, size);
}

bool RecordStream::read_at(uint64_t offset, RawRecord& record) {
  const Bytes header = look(offset, kRecordHeaderSize);
  if (header.empty()) return false;
  const size_t size = read_record_header(header, order_, record);
  const auto number = static_cast<uint32_t>(record.type);
  if (size < kRecordHeaderSize || number == 0 || number > kHighestLikelyType) return false;
  record.bytes = look(offset, size);
  if (record.bytes.empty()) return false;
  record.was_compressed = false;
  record.file = file_;
  record.offset = offset;
  record.payload_size = 0;

  ByteReader body(record.bytes.subspan(kRecordHeaderSize), "a record", order_);
  if (record.type == RecordType::kAuxtrace && body.remaining() >= 8) record.payload_size = body.u64();
  if (record.type == RecordType::kTracingData && body.remaining() >= 4) record.payload_size = body.u32();
  return true;
}

bool RecordStream::starts_chain(uint64_t offset) {
  RawRecord record;
  for (int count = 0; count < kConvincingChain && offset < end_; count++) {
    if (!read_at(offset, record) || name_of(record.type).empty()) return false;
    if (is_from_kernel(record.type) && record.bytes.size() % 8 != 0) return false;
    offset += record.bytes.size();
    if (record.payload_size > end_ - offset) return false;
    offset += record.payload_size;
  }
  return true;
}

void RecordStream::skip_damage() {
  const uint64_t start = position_;
  for (position_++; position_ < end_ && !starts_chain(position_);) position_++;
  recording_.report_damage(
      fmt::format("{} is {} at offset {}: {} bytes there are no whole record", data_.file.path(),
                  position_ < end_ ? "damaged" : "cut short or damaged", start, position_ - start));
}

bool RecordStream::next(RawRecord& record) {
  while (position_ < end_ && !read_at(position_, record)) skip_damage();
  if (position_ >= end_) return false;
  position_ += record.bytes.size();
  if (record.payload_size > end_ - position_) {
    recording_.report_damage(
        fmt::format("{} is cut short at offset {}: {} bytes of the last {} record are missing",
                    data_.file.path(), end_, record.payload_size - (end_ - position_), name_of(record.type)));
    record.payload_size = end_ - position_;
  }
  position_ += record.payload_size;
  return true;
}

}  // namespace ptscript::recording
