#pragma once

#include <memory_resource>
#include <vector>

#include "print/printer.h"

namespace ptscript::print {

// The recorded samples of a page, on their way to a worker. A record that is read is many times the size of
// its bytes, so it is those that travel, and the worker reads them again.
class RecordedLines {
 public:
  // What is copied goes into `memory`, which may be released after clear().
  explicit RecordedLines(std::pmr::memory_resource& memory) : memory_(&memory) {}

  // Keeps all but the sample's context and past. `past` must last; if it is null, there is only a shown time.
  void add(const samples::Sample& sample, const samples::Past* past);
  // The next `count` samples.
  void print(size_t count, const trace::Context& context, Printer& printer);
  void clear();

 private:
  struct Place {
    const binary::Image* image;
    uint64_t offset;
  };
  struct Kept {
    const samples::Source* source;
    const recording::Event* event;
    const samples::Past* past;
    const code::Instruction* instruction;
    uint64_t time, shown_time, period, ip, addr;
    Place site, target;
    samples::Indent indent;
    const uint8_t* bytes;
    uint32_t size;
    uint16_t misc;
    bool is_big_endian;
  };

  const uint8_t* keep_bytes(const recording::Record& record);

  std::pmr::polymorphic_allocator<> memory_;
  std::vector<Kept> kept_;
  size_t next_ = 0;
  std::vector<recording::SharedBuffer> buffers_;
  recording::Record record_{.type = recording::RecordType::kSample};
  samples::Sample sample_;
  samples::Past no_past_;
};

}  // namespace ptscript::print
