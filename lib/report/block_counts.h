#pragma once

#include "report/observer.h"

namespace ptscript::report {

// How often each instruction ran, and each conditional branch was taken.
class BlockCounts final : public Observer {
 public:
  struct Count {
    uint64_t runs = 0;
    uint64_t taken = 0;
  };
  using ByOffset = std::map<uint64_t, Count>;

  // Only while the pass lasts.
  std::map<const binary::Image*, ByOffset> by_instruction() const;

 private:
  // The first `length` instructions of a block.
  struct Stretch {
    const code::Block* block;
    uint32_t length;
    Count count;
  };

  bool wants_blocks() const override { return true; }
  void on_block(const Thread& thread, const code::Block& block, const trace::Step& step) override;

  DenseIndex index_;
  std::vector<Stretch> stretches_;
};

}  // namespace ptscript::report
