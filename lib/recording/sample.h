// PERF_RECORD_SAMPLE. Arrays are views of the record's bytes, and last as long as those do.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "base/byte_reader.h"
#include "recording/attr.h"

namespace ptscript::recording {

// 64-bit words in the recorder's byte order, at any alignment.
class Words {
 public:
  class Iterator {
   public:
    Iterator(const Words& words, size_t index) : words_(&words), index_(index) {}
    uint64_t operator*() const { return (*words_)[index_]; }
    Iterator& operator++() {
      index_++;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const Words* words_;
    size_t index_;
  };

  Words() = default;
  // Consumes `count` items of `words_each` words.
  Words(ByteReader& reader, uint64_t count, size_t words_each = 1)
      : bytes_(reader.array(count, 8 * words_each)), order_(reader.order()) {}

  size_t size() const { return bytes_.size() / 8; }
  bool empty() const { return bytes_.empty(); }
  uint64_t operator[](size_t index) const {
    uint64_t word = 0;
    std::memcpy(&word, &bytes_[8 * index], 8);
    return order_ == std::endian::native ? word : std::byteswap(word);
  }
  Iterator begin() const { return {*this, 0}; }
  Iterator end() const { return {*this, size()}; }
  std::endian order() const { return order_; }

 private:
  Bytes bytes_;
  std::endian order_ = std::endian::little;
};

inline constexpr uint64_t kNoTime = ~uint64_t{0};

// Where and when a record was made: part of a sample, and the trailer of the kernel's other records.
// What was not recorded is all ones, as in perf.
struct SampleId {
  int32_t pid = -1;
  int32_t tid = -1;
  int32_t cpu = -1;
  uint64_t time = kNoTime;  // 0 in the records that perf makes up for what ran before it
  uint64_t id = ~uint64_t{0};
  uint64_t stream_id = ~uint64_t{0};
};

// The counters of an event, or of each event in its group.
struct ReadValues {
  struct Value {
    uint64_t value = 0, id = 0, lost = 0;
  };
  uint64_t time_enabled = 0, time_running = 0;
  uint64_t format = 0;
  Words words;

  size_t size() const;
  Value operator[](size_t index) const;
};

// The last branches before a sample, newest first.
struct BranchStack {
  struct Entry {
    uint64_t from = 0, to = 0;
    bool mispredicted = false, predicted = false, in_transaction = false, abort = false;
    uint16_t cycles = 0;
    uint8_t type = 0, speculation = 0, new_type = 0, privilege = 0;
    uint64_t reserved = 0;
    uint64_t counters = 0;
  };
  uint64_t hw_index = ~uint64_t{0};
  Words words;
  Words counters;  // one for each entry, or none

  size_t size() const { return words.size() / 3; }
  Entry operator[](size_t index) const;
};

struct Registers {
  uint64_t abi = 0;   // 0: none were taken, 1: 32-bit, 2: 64-bit
  uint64_t mask = 0;  // bit N is set if `values` has the architecture's register N
  Words values;

  std::optional<uint64_t> get(unsigned number) const {
    if (number >= 64 || ((mask >> number) & 1) == 0) return std::nullopt;
    return values[std::popcount(mask & ((uint64_t{1} << number) - 1))];
  }
};

// The event's sample_type says which members were recorded. Its pid, time and the like are in SampleId.
struct Sample {
  std::endian order = std::endian::little;  // the recorder's
  uint64_t ip = 0;
  uint64_t addr = 0;
  uint64_t period = 0;  // the attribute's, if it was not sampled
  ReadValues read;
  Words callchain;  // with the `context` markers
  Bytes raw;        // in the recorder's byte order
  BranchStack branch_stack;
  Registers user_registers;
  Bytes user_stack;                // the part that the kernel filled
  uint64_t user_stack_offset = 0;  // of the field, in the record
  uint64_t weight = 0;
  uint16_t instruction_latency = 0;  // var2_w
  uint16_t weight3 = 0;              // var3_w
  uint64_t data_src = 0;
  uint64_t transaction = 0;
  Registers interrupt_registers;
  uint64_t phys_addr = 0;
  uint64_t cgroup = 0;
  uint64_t data_page_size = 0;
  uint64_t code_page_size = 0;
  Bytes aux;

  // Set if the user part of the call chain comes later, in a DeferredCallchain with this cookie.
  std::optional<uint64_t> deferred_cookie() const {
    const size_t size = callchain.size();
    if (size < 2 || callchain[size - 2] != context::kUserDeferred) return std::nullopt;
    return callchain[size - 1];
  }
};

// Each throws an Error if the bytes fall short. `body` is what follows the record's header, and every member
// of `sample` is set.
void read_sample(Bytes body, std::endian order, const Attr& attr, SampleId& id, Sample& sample);
void read_off_cpu(ByteReader raw, SampleId& id, Sample& sample);
ReadValues read_values(ByteReader& reader, uint64_t format);

// The trailer of a record other than a sample; `reader` starts at the trailer.
size_t trailer_size(const Attr& attr);
SampleId read_trailer(ByteReader reader, const Attr& attr);

// Where a field lies that can be had without reading the rest of its record.
class FieldPlace {
 public:
  // Every event of a recording keeps its id in the same place, so the id takes any event's attribute.
  static FieldPlace of_id(const Attr& attr, bool in_sample);
  static FieldPlace of_time(const Attr& attr, bool in_sample);

  // Given the words after a record's header. 0 if it has no such field.
  uint64_t peek(const Words& words) const {
    return others_ >= words.size() ? 0 : words[from_start_ ? others_ : words.size() - 1 - others_];
  }

 private:
  static constexpr size_t kNowhere = ~size_t{0};

  FieldPlace(size_t others, bool from_start) : others_(others), from_start_(from_start) {}

  size_t others_;  // the words between it and that end
  bool from_start_;
};

}  // namespace ptscript::recording
