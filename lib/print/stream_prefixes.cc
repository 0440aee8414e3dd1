#include "print/stream_prefixes.h"

namespace ptscript::print {

void StreamPrefixes::begin(const Layout& layout, const trace::Trace& trace) {
  layout_ = &layout;
  trace_ = &trace;
  for (Slot* slot : used_) slot->context = nullptr;
  used_.clear();
}

void StreamPrefixes::renew(Slot& slot, const trace::Context& context, uint64_t tsc) {
  if (std::exchange(slot.context, &context) == nullptr) used_.push_back(&slot);
  const machine::TscScale& scale = trace_->config().scale;
  const uint64_t time = trace_->timed() ? scale.to_time(tsc) : 0;
  slot.prefix.fit(*layout_, context, 0, time, time, 1);
  slot.first = tsc;
  slot.span = ~uint64_t{0} - tsc;
  // `time` is rounded down, so the last nanosecond is not counted on.
  if (const std::optional<uint64_t> end = slot.prefix.end_time(); end && trace_->timed())
    slot.span = scale.ticks_in(*end - time - 1) + 1;
}

}  // namespace ptscript::print
