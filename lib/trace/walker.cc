#include "trace/walker.h"

#include <algorithm>

namespace ptscript::trace {
namespace {

using code::Block;
using code::Exit;
namespace flag = code::flag;

// A batch begins with room for this many steps, in small pages. That is enough for a stream that is all but
// idle, and at a coarse grain for most chunks.
constexpr size_t kSmallBatch = 1 << 13, kCoarseBatch = 1 << 15;
// More direct branches in a row than this is taken for an endless loop, as in perf.
constexpr uint32_t kMaxDirectRun = 100'001;
constexpr uint64_t kNever = ~uint64_t{0};

}  // namespace

void Walker::walk(const Stream& stream, WalkState& state, uint64_t until, Batch& batch) {
  stream_ = &stream;
  batch_ = &batch;
  s_ = std::move(state);
  reader_.open(stream, s_.mark);
  batch.events.clear();
  batch.contexts.clear();
  batch.times.clear();
  marks_ = marks_end_ = batch.times.data();
  batch.ticks.clear();
  batch.readings.clear();
  use_storage(0);
  blocks_from_ = options_.shows_blocks() ? 0 : kNever;
  told_period_ = begun_period_ = walked_at_tick_ = kNever;
  walked_ = walked_at_step_ = walked_at_clock_ = walked_at_direct_ = straight_from_ = straight_to_ =
      direct_run_ = 0;
  alarm_ = 0;
  watched_ = 1;

  returns_.load(s_.returns);
  refresh_context(0);
  update_state_flags();
  mode_pending_ = s_.mode != s_.next_mode;
  alarm_deferred_ = false;
  move_to(s_.ip);
  // The last batch may have ended before its mark was confirmed. Step 0 is not for that.
  const uint32_t home = s_.home;
  mark_is_open_ = false;
  set_time(s_.time);
  write(nowhere(), *block_, s_.ip, 0, 0);
  batch.times.front().step = 1;
  mark_is_open_ = true;
  s_.home = home;
  if (s_.time != 0 && s_.time >= s_.tracker.valid_until()) defer_alarm();
  walked_at_step_ -= s_.unreported;
  walked_at_clock_ -= s_.since_clock;

  while (s_.sync != Sync::kEnded && reader_.position() < until && !is_full()) {
    if (!trusts_links_) find_again();
    if (s_.sync == Sync::kNeedsPsb) {
      seek_psb();
    } else if (s_.sync != Sync::kFollowing) {
      seek_ip(reader_.next());
    } else if (options_.quick == 0) {
      follow_packets(until);
    } else if (const Packet packet = reader_.next(); !hop(packet)) {
      handle(packet);
    }
    if (trace_.switch_ip() != 0) watch_scheduler();
    if (std::exchange(must_seek_, false)) seek_window();
  }

  expect_tick();
  if (!safe()) rename_crossings();
  batch.steps = {steps_, out_};
  batch.times.resize(marks_ - batch.times.data() - (mark_is_open_ ? 1 : 0));
  // Damage can make a stray CYC, which would otherwise reach back as far as the batch happens to.
  batch.has_cyc = config_.has_cyc && s_.cycles.has_cyc();
  s_.mark = reader_.mark();
  returns_.save(s_.returns);
  s_.unreported = walked_ - walked_at_step_;
  s_.since_clock = trace_.timed() ? walked_ - walked_at_clock_ : 0;
  state = std::move(s_);
}

// The mappings may have changed under the block in hand. A batch that began here would see that.
void Walker::find_again() {
  const Block* const before = block_;
  move_to(s_.ip);
  if (block_ != before && options_.shows_blocks()) write(here(), *block_, s_.ip, state_flags_, 0);
}

// With address filters, a direct branch out of the traced range ends the trace with a TIP.PGD. `named` is the
// packet's address, if it has one. perf goes by the filters alone, and so needs to recognize their files.
bool Walker::leave_filter(const Block& block, uint64_t named) {
  if (block.last.exit > Exit::kCall) return false;
  const uint64_t after = s_.ip + block.size;
  const bool falls_out = safe() && block.last.exit == Exit::kConditional && named == after;
  const uint64_t target = falls_out ? after : target_of(block, after);
  if (safe() && named != 0 ? target != named : config_.filters.empty() || is_traced(target)) return false;
  walked_ += block.count;
  if (block.last.exit == Exit::kCall) push_call(&block, after);
  settle_time();
  s_.last_block = &block;
  direct_run_ = 0;
  Origin from{&block.end(), after - block.last.size};
  unsigned traits = Step::kClosing;
  if (block.last.exit == Exit::kConditional && !safe()) {  // perf gives the target as the source too
    move_to(target);
    from = here();
    traits = 0;
  }
  transfer(from, target, block.last.flags | (state_flags_ & flag::kInTx) | flag::kTraceEnd, traits);
  return true;
}

bool Walker::is_traced(uint64_t ip) const {
  const bool in_kernel = ip >= kernel_start_;
  const machine::Region* region = batch_->contexts.back().thread.find(ip);
  if (!in_kernel && region == nullptr) return true;
  bool has_ranges = false;
  bool in_range = false;
  for (const AddressFilter& filter : config_.filters) {
    const bool hit =
        in_kernel ? filter.file.empty() && ip - filter.start < filter.size
                  : filter.file == region->image->path() && ip - region->bias - filter.start < filter.size;
    if (hit && filter.stops) return false;
    has_ranges |= !filter.stops;
    in_range |= hit;
  }
  return in_range || !has_ranges;
}

// Direct branches alone can form a loop, which no packet would ever end. Looking for one at each branch
// would slow them all, so a long run is searched after the fact, and cut back to where perf notices: it
// compares each target with a checkpoint that it moves on after 1, 2, 3... branches.
bool Walker::check_for_loop() {
  if (!std::has_single_bit(direct_run_) && direct_run_ <= kMaxDirectRun) return true;
  Step* step = out_;
  for (uint32_t left = direct_run_ - 1; left != 0;) left -= (--step)->is(Step::kBranch) ? 1 : 0;
  uint64_t checkpoint = 0;
  for (uint32_t number = 1, due = 1, interval = 1; step != out_; step++) {
    if (!step->is(Step::kBranch)) continue;
    if (step->to_ip == checkpoint || number == kMaxDirectRun) {
      walked_at_step_ = walked_ - step->instructions;
      for (const Step* later = step + 1; later != out_; later++) walked_at_clock_ += later->instructions;
      move_to(step->to_ip);
      out_ = step;
      direct_run_ = 0;
      fail(ErrorCode::kEndlessLoop, Sync::kNeedsIp, Step::kMismatch);
      return false;
    }
    if (number++ == due) {
      checkpoint = step->to_ip;
      due += interval++;
    }
  }
  return true;
}

// For a step at which more happens than a plain branch.
void Walker::push(Origin from, const Block& to, uint64_t to_ip, code::Flags flags, unsigned traits) {
  if (!batch_->ticks.empty()) batch_->ticks.back().plain = 0;
  s_.home = kNoHome;
  write(from, to, to_ip, flags, traits);
}

void Walker::write(Origin from, const Block& to, uint64_t to_ip, code::Flags flags, unsigned traits) {
  if (out_ == out_end_) grow();
  *out_++ = {from.site,
             &to.start(),
             from.ip,
             to_ip,
             s_.time,
             static_cast<uint32_t>(walked_ - walked_at_step_),
             flags,
             static_cast<uint8_t>(traits),
             (traits & Step::kClosing) != 0 ? Block::ending_at(*from.site).last.size : uint8_t{0}};
  walked_at_step_ = walked_;
  pass_mark(confirms_mark(traits));
  if ((traits & Step::kError) != 0) set_time(s_.time);
}

void Walker::grow() {
  const size_t count = step_index();
  const size_t first = options_.grain < Grain::kBranches ? kCoarseBatch : kSmallBatch;
  Pages larger(sizeof(Step) * (count == 0 ? first : std::max(2 * count, full_batch_ / 2)));
  std::copy_n(steps_, count, reinterpret_cast<Step*>(larger.data()));
  batch_->storage = std::move(larger);
  use_storage(count);
}

void Walker::grow_marks() {
  constexpr size_t kMore = 4096;
  std::vector<TimeMark>& times = batch_->times;
  times.resize(times.size() + kMore);
  marks_end_ = std::to_address(times.end());
  marks_ = marks_end_ - kMore;
}

void Walker::use_storage(size_t count) {
  steps_ = reinterpret_cast<Step*>(batch_->storage.data());
  out_ = steps_ + count;
  out_end_ = steps_ + batch_->storage.size() / sizeof(Step);
  sprint_end_ = steps_ + std::min<size_t>(out_end_ - steps_, full_batch_);
}

}  // namespace ptscript::trace
