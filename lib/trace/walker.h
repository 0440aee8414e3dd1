// The walk. A trace holds only what the code cannot tell: a TNT bit for each conditional branch, and a
// TIP for each indirect one. So each packet is a goal, and the walk follows blocks until it meets it.
// A FUP names an address at which something that is no instruction happened, such as an interrupt, and
// the walk goes there. Returns are mostly compressed to a TNT bit, so the walk keeps their stack.
//
// Time packets come between the others. By perf's rule they take effect at the first branch that uses
// the next packet, so the direct jumps before that branch still have the old time.
//
// One class, in seven files: walker.cc fills a batch, walker_code.cc and walker_cursor.h follow the code,
// walker_events.cc handles the rarer packets, walker_steps.cc writes the steps that those lead to,
// walker_sync.cc finds the way in, and back in after an error, and walker_ticks.cc serves periods of time.
#pragma once

#include <cstdint>

#include "trace/block_finder.h"
#include "trace/return_stack.h"
#include "trace/walk_state.h"

namespace ptscript::trace {

// What one compiled form of the walk has to allow for: see walker_cursor.h.
struct Pace {
  bool sprints;
  bool cyc;     // CYC packets
  bool hides;   // branches that have no step
  bool blocks;  // steps that are no branch
};

// Not thread-safe. It keeps nothing from one walk to the next but caches.
class Walker {
 public:
  explicit Walker(const Trace& trace)
      : trace_(trace),
        config_(trace.config()),
        options_(trace.options()),
        time_mask_(trace.timed() ? ~uint64_t{0} : 0),
        full_batch_(std::clamp<size_t>(kStepsOfAllStreams / (trace.streams().size() + 1), 1 << 8, 1 << 18)),
        jump_mask_(options_.grain >= Grain::kBranches ? kNoHome : 0),
        time_home_(options_.grain >= Grain::kFunctions || !options_.windows.empty() ? kNoHome : 0),
        marks_blocks_(trace.marks_blocks()),
        compresses_returns_(config_.compresses_returns),
        kernel_start_(trace.machine().kernel_start()),
        finder_(trace) {}

  // The state in which to begin at `position` knowing nothing. The walk starts at the next PSB.
  static WalkState cold_state(const Trace& trace, const Stream& stream, uint64_t position);

  // Fills `batch` and moves `state` on: to the first packet at or after `until`, or less far if the batch
  // grows large.
  void walk(const Stream& stream, WalkState& state, uint64_t until, Batch& batch);

 private:
  // Each stream has a batch in hand, so with many streams the batches must be smaller.
  static constexpr size_t kStepsOfAllStreams = 1 << 24;

  // Where a step comes from.
  struct Origin {
    const code::Site* site;
    uint64_t ip;
  };

  // A tick that the batch has yet to get.
  struct LateTick {
    uint64_t tsc;
    uint64_t walked;
    size_t step;
    uint64_t walked_at_step;
  };
  template <Pace>
  class Cursor;

  // walker_code.cc
  void follow_packets(uint64_t until);
  template <Pace>
  Packet sprint(uint64_t until);
  void on_tip(const Packet& packet);
  bool take_deferred_tip();
  bool follow_to(uint64_t target);
  bool fall_through();
  const code::Block* link(const code::Block& from, bool taken, uint64_t ip);

  // walker.cc
  void find_again();
  bool leave_filter(const code::Block& block, uint64_t named);
  bool is_traced(uint64_t ip) const;
  bool check_for_loop();
  void push(Origin from, const code::Block& to, uint64_t to_ip, code::Flags flags, unsigned traits);
  void write(Origin from, const code::Block& to, uint64_t to_ip, code::Flags flags, unsigned traits);
  void grow();
  void grow_marks();
  void use_storage(size_t count);

  // walker_events.cc
  void handle(const Packet& packet);
  bool absorb(const Packet& packet);
  void note_mode(const Packet& packet);
  void on_fup(const Packet& packet, bool bound);
  bool hides_overflow(const Packet& cyc) const;
  void on_async(Event event, bool aborted, unsigned traits);
  bool bind_fup(uint16_t kind);
  Event take_announced();
  void report_announced(unsigned traits);
  void on_emulated_ptwrite(uint64_t bits, unsigned count);
  void begin_tracing();

  // walker_steps.cc
  void report(Event event, Origin from, code::Flags flags, unsigned traits = 0);
  void transfer(Origin from, uint64_t to_ip, code::Flags flags, unsigned traits, Event event = {});
  void attach(Event event);
  void adopt_mode(const ExecutionMode& mode);
  void look_through(const machine::ThreadView& thread);
  void update_state_flags();
  void estimate_time(uint64_t from, Event& event);
  void read_cycles();
  void defer_alarm();
  void on_alarm();
  void pass_windows();
  void refresh_context(size_t step);
  void rename_crossings();
  void postpone(size_t first, uint64_t time);
  void watch_scheduler();

  // walker_ticks.cc
  void add_tick();
  void single_out_blocks();

  // walker_sync.cc
  void on_psb();
  void resume_at_psb();
  void seek_psb();
  void seek_ip(const Packet& packet);
  bool read_psb_group(bool in_sync, uint64_t& ip);
  void report_psb(Origin from, bool resumes, unsigned traits = 0);
  bool hop(const Packet& packet);
  void on_gap();
  void restart(uint16_t cause);
  void seek_window();
  void on_overflow();
  void resume_at(uint64_t ip, unsigned traits);
  void fail(ErrorCode error, Sync sync, unsigned traits = 0);
  void fail_at(const code::Block& block);

  const code::Block* find(uint64_t ip) {
    trusts_links_ = !alarm_deferred_;
    return finder_.find(ip);
  }
  void move_to(uint64_t ip) { block_ = find(s_.ip = ip); }
  void push_call(const code::Block* caller, uint64_t return_address) {
    returns_.make_room();
    returns_.push({return_address, trusts_links_ ? caller : nullptr});
  }
  void expect_tick() {
    if (options_.period != 0) single_out_blocks();
  }
  void set_time(uint64_t time) { set_time(time, out_); }
  void set_time(uint64_t time, const Step* from) {
    if (marks_ == marks_end_) grow_marks();
    mark_time(time, from);
  }
  // There must be room for the mark. It takes the place of one that no branch or event has confirmed.
  void mark_time(uint64_t time, const Step* from) {
    s_.time = time;
    s_.home |= time_home_;
    marks_ -= std::exchange(mark_is_open_, true) ? 1 : 0;
    *marks_++ = {static_cast<size_t>(from - steps_), time};
  }
  bool confirms_mark(unsigned traits) const {
    return (traits & Step::kError) == 0 &&
           (marks_blocks_ || (traits & (Step::kBranch | Step::kEvent | Step::kInstruction)) != 0);
  }
  // For the step that has just been written. A mark that it leaves open comes after it.
  void pass_mark(bool confirms) {
    mark_is_open_ &= !confirms;
    marks_[-1].step += mark_is_open_ ? 1 : 0;
  }
  void note_time_told(uint64_t walked) {
    s_.time_pending = true;
    walked_at_clock_ = walked;
  }
  void on_time_told() {
    note_time_told(walked_);
    if (options_.period != 0) add_tick();
  }
  // Lets the clock's time show, from the step in progress on. `seen` is whether that step ends here.
  [[gnu::always_inline]] void settle_time(bool seen = true) { show_time(s_.clock.now(), seen); }
  [[gnu::always_inline]] void show_time(uint64_t tsc, bool seen = true) {
    s_.time_pending = false;
    if (options_.cycles) [[unlikely]]
      read_cycles();
    if ((tsc & time_mask_) > s_.time) set_time(tsc);
    if (s_.time >= alarm_) [[unlikely]]
      seen ? on_alarm() : defer_alarm();
  }
  // Of the direct branch that ends `block` at `after`. Outside 64-bit mode, addresses wrap at 4 GiB.
  static uint64_t target_of(const code::Block& block, uint64_t after) {
    const uint64_t target = after + block.last.displacement;
    return block.mode == code::Mode::k64 || after > UINT32_MAX ? target : static_cast<uint32_t>(target);
  }
  Origin here() const { return {&block_->start(), s_.ip}; }
  static const binary::Image* missing_file(Origin place) {
    const binary::Image* image = place.site->image;
    return code::Block::starting_at(*place.site).count == 0 && image != nullptr && !image->has_code()
               ? image
               : nullptr;
  }
  Origin nowhere() const { return {&trace_.nowhere().start(), 0}; }
  Origin origin_at(uint64_t ip) { return {&finder_.find(ip)->start(), ip}; }
  // perf gives an event that has no instruction of its own the flags of the last branch.
  code::Flags stale_flags() const { return s_.last_block != nullptr ? s_.last_block->last.flags : 0; }
  size_t step_index() const { return out_ - steps_; }
  bool is_full() const {
    return std::max<size_t>(step_index(), marks_ - batch_->times.data()) >= full_batch_;
  }
  // Whether a packet that absorb() took has ended whatever sequence it came in.
  bool interrupts(const Packet& packet) const {
    return packet.kind == PacketKind::kOvf || packet.kind == PacketKind::kBad || s_.sync >= Sync::kNeedsPsb ||
           (packet.kind == PacketKind::kCyc && hides_overflow(packet));
  }
  bool safe() const { return options_.recovery == Recovery::kSafe; }

  const Trace& trace_;
  const Config& config_;
  const Options& options_;
  const uint64_t time_mask_;  // 0 if the clock has no say in the times of steps
  const size_t full_batch_;   // a batch ends at the first packet after this many steps or marks
  const uint32_t jump_mask_;  // makes any home kNoHome, if every branch has a step
  const uint32_t time_home_;  // likewise, if the first at each time has
  const bool marks_blocks_;
  const bool compresses_returns_;
  const uint64_t kernel_start_;
  BlockFinder finder_;
  PacketReader reader_;
  const Stream* stream_ = nullptr;
  Batch* batch_ = nullptr;
  WalkState s_;

  // What follows is derived from the state at the start of each walk.
  const code::Block* block_ = nullptr;  // at s_.ip
  bool trusts_links_ = false;           // it was found under the present mappings, and no alarm is deferred
  ReturnStack returns_;
  Step* steps_ = nullptr;
  Step* out_ = nullptr;
  Step* out_end_ = nullptr;
  Step* sprint_end_ = nullptr;  // that, or where the batch is full
  TimeMark* marks_ = nullptr;   // the rest of Batch::times, which is blank
  TimeMark* marks_end_ = nullptr;
  bool mark_is_open_ = false;     // the last one is not confirmed
  uint64_t walked_ = 0;           // a running count of instructions
  uint64_t walked_at_step_ = 0;   // its value at the last step
  uint64_t walked_at_clock_ = 0;  // and when a packet last told the time
  uint64_t straight_from_ = 0;    // and around the last run of blocks that ended in no branch
  uint64_t straight_to_ = 0;
  uint64_t blocks_from_ = 0;  // from this value on, each block has a step
  uint64_t walked_at_tick_ = 0;
  uint64_t told_period_ = 0;       // the start of the period at the last tick,
  uint64_t begun_period_ = 0;      // and at the last one after which anything ran
  uint32_t direct_run_ = 0;        // branches in a row that needed no packet,
  uint64_t walked_at_direct_ = 0;  // unless `walked_` has moved on from this
  uint64_t quiet_ticks_ = 0;       // from the start of the told period on, so many have no sample
  std::optional<LateTick> late_tick_;
  uint64_t alarm_ = 0;  // the time at which on_alarm has work to do
  size_t watched_ = 0;  // the steps that watch_scheduler has seen
  code::Flags state_flags_ = 0;
  bool mode_pending_ = false;  // s_.next_mode may differ from s_.mode
  bool alarm_deferred_ = false;
  bool in_psb_ = false;
  bool must_seek_ = false;
};

}  // namespace ptscript::trace
