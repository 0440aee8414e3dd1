#include "samples/synthesizer.h"

namespace ptscript::samples {

namespace flag = code::flag;

Synthesizer::Synthesizer(const trace::Trace& trace, const Catalog& catalog, const Itrace& itrace,
                         Period period, bool wants_instructions)
    : trace_(trace),
      catalog_(catalog),
      scale_(trace.config().scale),
      nowhere_(&trace.nowhere().start()),
      branches_(catalog.of(Kind::kBranch)),
      wanted_flags_(itrace.branch_flags()),
      timed_(trace.timed()),
      every_(period.kind == Period::Kind::kEvery),
      wants_instructions_(wants_instructions),
      detailed_(period.kind != Period::Kind::kNever || wants_instructions || catalog.has_probes()),
      makes_samples_(catalog.sources().size() > catalog.recorded_count()) {
  for (const Kind kind : {Kind::kInstruction, Kind::kCycles}) {
    if (catalog.of(kind) != nullptr) periodic_.push_back(catalog.of(kind));
  }
  may_skim_ = !every_ && !catalog.has_probes();
  has_conditionals_ = trace.options().grain >= trace::Grain::kBranches;
}

unsigned Synthesizer::density(bool judges_places) const {
  if (judges_places && has_conditionals_) return 2;
  if (every_) return 80;
  if (wanted_flags_ == 0) return 1;
  // At a coarse grain the walk has left out the branches that are not wanted.
  return wanted_flags_ == flag::kBranch || !has_conditionals_ ? 16 : 4;
}

const code::Instruction* Synthesizer::instruction_of(const trace::Step& step,
                                                     const trace::Event* event) const {
  if (step.is(trace::Step::kClosing)) return &code::Block::ending_at(*step.from).instructions().back();
  const bool asynchronous = (step.flags & (flag::kAsync | flag::kTxAbort)) != 0;
  if (event != nullptr && event->stale != nullptr && !asynchronous)
    return &event->stale->instructions().back();
  const code::Block& block = code::Block::starting_at(*step.from);
  return block.count != 0 ? &block.instructions().front() : nullptr;
}

bool Synthesizer::has_probe(const code::Block& block) const {
  enum : uint8_t { kUnknown, kNo, kYes };
  uint8_t verdict = block.start().probed.load(std::memory_order_relaxed);
  if (verdict == kUnknown) {
    verdict = catalog_.probe_within(block.start(), block.size) != nullptr ? kYes : kNo;
    block.start().probed.store(verdict, std::memory_order_relaxed);
  }
  return verdict == kYes;
}

}  // namespace ptscript::samples
