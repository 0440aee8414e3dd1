#pragma once

#include "report/baseline.h"
#include "report/tally.h"

namespace ptscript::report {

// Names threads by their place in the tree of creation: "1.3" is the third that the first made. A thread
// whose maker is not among them is a root. The names are in the order of the argument.
std::vector<std::string> name_threads(std::span<const machine::Thread* const> threads);

// Also keeps each thread's calls in order. Equal calls are stored once, and repeats are folded as they come.
class Sequences final : public Tally {
 public:
  void on_enter(const Thread& thread, FunctionId function, Entry entry, uint64_t ordinal) override;
  void on_leave(const Thread& thread, bool cut) override;
  void on_end(const Thread& thread) override;

  std::map<std::string, Baseline::Sequence> by_thread(const Functions& functions) const;

 private:
  struct Item {
    uint32_t shape;
    uint64_t count;

    auto operator<=>(const Item&) const = default;
  };
  // A call with all beneath it, or with no function a group of items that repeats.
  struct Shape {
    FunctionId function = 0;
    std::vector<Item> items;

    auto operator<=>(const Shape&) const = default;
  };

  uint32_t intern(Shape shape);
  void append(std::vector<Item>& items, uint32_t shape);
  bool fold(std::vector<Item>& items);

  std::map<Shape, uint32_t> numbers_;
  std::vector<const Shape*> shapes_;
  PerThread<std::vector<Shape>> open_;  // the first stands for the thread
  std::vector<const machine::Thread*> threads_;
  std::vector<std::vector<Item>> finished_;
};

}  // namespace ptscript::report
