#pragma once

#include <functional>
#include <memory>
#include <memory_resource>
#include <string_view>
#include <vector>

#include "print/printer.h"
#include "print/recorded_lines.h"
#include "samples/selection.h"
#include "samples/synthesizer.h"

namespace ptscript::print {

// A stretch of the output that is in order but not yet formatted: one job for a worker. It holds on to all
// that its lines refer to.
class Page {
 public:
  // It prints lines of its own finding.
  using Task = std::function<void(Printer&)>;

  void add(samples::Runs runs, size_t weight);
  void add(samples::Units units, size_t weight);
  void add(const samples::Sample& sample);
  void add(std::string_view text);
  void add(Task task, size_t lines);
  void keep(std::shared_ptr<const samples::Flow> flow);

  // In sixteenths of a line.
  static size_t weight_of(const samples::Run& run, unsigned density) {
    return size_t{run.end - run.begin} * density + 2;
  }
  // In a deep recursion one line can be as long as a page of others.
  static unsigned weight_of_indent(uint32_t width) { return width / 1024 * 64; }
  // About how many lines it has.
  size_t lines() const { return sixteenths_ / 16; }
  bool empty() const { return items_.empty(); }

  // Appends the text, and leaves the page empty. `synthesizer` is null if there is no trace.
  void format(TextBuffer& out, Printer& printer, const samples::Synthesizer* synthesizer,
              const samples::Selection& selection);

 private:
  // The next so many of one kind.
  struct Item {
    enum Kind : uint8_t { kRuns, kUnits, kSamples, kRecorded, kBytes, kTasks };
    Kind kind;
    size_t count;
    const trace::Context* context;  // of recorded samples
  };

  void extend(Item::Kind kind, size_t count, const trace::Context* context = nullptr);
  void print_samples(size_t begin, size_t end, Printer& printer);
  template <class T>
  std::span<const T> copy(std::span<const T> items);
  const trace::Context* copy(const trace::Context& context);
  void add_recorded(const samples::Sample& sample);

  std::vector<Item> items_;
  std::vector<samples::Run> runs_;
  std::vector<samples::Unit> units_;
  std::vector<std::pair<samples::Sample, samples::Past>> samples_;
  std::string text_;
  std::vector<Task> tasks_;
  std::vector<std::shared_ptr<const samples::Flow>> flows_;
  static constexpr size_t kOwnMemory = 1 << 20;  // outlasts release(), which spares page faults
  std::unique_ptr<std::byte[]> own_memory_ = std::make_unique_for_overwrite<std::byte[]>(kOwnMemory);
  std::pmr::monotonic_buffer_resource memory_{own_memory_.get(), kOwnMemory};
  RecordedLines recorded_{memory_};
  const trace::Context* context_ = nullptr;  // a copy of the last sample's
  size_t sixteenths_ = 0;
};

}  // namespace ptscript::print
