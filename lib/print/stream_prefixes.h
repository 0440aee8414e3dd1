#pragma once

#include <array>
#include <vector>

#include "print/prefix.h"
#include "trace/trace.h"

namespace ptscript::print {

// The prefixes of a trace's lines, one for each stream. With CYC packets the stream and the time change every
// few lines, so a line finds its prefix by its TSC, with no branch for either.
class StreamPrefixes {
 public:
  // Forgets all contexts: a batch may have been used again.
  void begin(const Layout& layout, const trace::Trace& trace);

  [[gnu::always_inline]] const Prefix& of(size_t stream, const trace::Context& context, uint64_t tsc) {
    Slot& slot = slots_[stream % slots_.size()];
    if (slot.context != &context || tsc - slot.first >= slot.span) [[unlikely]]
      renew(slot, context, tsc);
    return slot.prefix;
  }

 private:
  struct Slot {
    const trace::Context* context = nullptr;
    uint64_t first = 0;  // of the ticks that the prefix fits
    uint64_t span = 0;
    Prefix prefix;
  };

  void renew(Slot& slot, const trace::Context& context, uint64_t tsc);

  std::array<Slot, 512> slots_;
  std::vector<Slot*> used_;
  const Layout* layout_ = nullptr;
  const trace::Trace* trace_ = nullptr;
};

}  // namespace ptscript::print
