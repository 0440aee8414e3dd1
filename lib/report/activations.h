#pragma once

#include "calls/stack.h"
#include "report/observer.h"

namespace ptscript::report {

// What the threads of one pass share.
struct Stage {
  const Scope& scope;
  Functions& functions;
  Observer& observer;
  uint64_t ordinals = 0;  // the subject's calls so far
};

// The functions that one thread is in. The call stack has the frames; this adds who runs in each, and tells
// the observer of those that are in scope.
class Activations : public Thread {
 public:
  Activations(Stage& stage, uint32_t number) : Thread{.index = number}, stage_(stage) {}

  // The function that runs, or 0.
  FunctionId current() const { return current_; }
  // Whether its instructions are in scope.
  bool counts() const { return counts_; }
  // Whether the thread is within the subject, if there is one.
  bool is_open() const { return allowed_ && (open_calls_ != 0 || in_region_ || !stage_.scope.under); }

  // Whether the selection of threads lets it through.
  void allow(bool allowed);
  // Takes a step after the stack has. `frames` is its depth.
  void follow(const trace::Step& step, calls::Move move, size_t frames);
  // Notes that the thread is at `site`, however it got there.
  void find(const code::Site& site, size_t depth);
  void lose_track() {
    whole_from_ = stack_.size();
    region_is_cut_ = true;
  }
  void cut_all();

  void begin_region();
  void end_region(bool cut);

 private:
  struct Activation {
    enum Trait : uint8_t {
      kShown = 1 << 0,     // the observer has heard of it
      kSelected = 1 << 1,  // its instructions count, within the subject
      kMuted = 1 << 2,     // nothing under it counts
      kGlue = 1 << 3,      // the function that it jumps to takes its place
      kOpens = 1 << 4,     // a call of the subject
      kFound = 1 << 5,
      kCallback = 1 << 6,  // from code that is not traced, so it has no frame
      kBinder = 1 << 7,
    };
    FunctionId function;
    uint32_t depth;     // of the call stack while it runs
    FunctionId import;  // for glue, the name that was called
    uint8_t traits;

    bool is(unsigned any) const { return (traits & any) != 0; }
  };

  void call(const trace::Step& step, uint32_t depth);
  void jump(const trace::Step& step, uint32_t depth);
  void call_back(const trace::Step& step, uint32_t depth);
  void escape(uint32_t depth);
  bool resume(FunctionId function, uint32_t depth);
  void push(Activation activation, Entry entry, const trace::Step* step);
  void push_rare(Activation& activation, Entry entry, const trace::Step* step);
  void pop(bool cut);
  void pop_above(uint32_t depth, bool cut);
  void settle();
  // The number of activations below those at `depth`.
  size_t base_of(uint32_t depth) const;

  Stage& stage_;
  std::vector<Activation> stack_;
  FunctionId current_ = 0;
  bool counts_ = false;
  bool allowed_ = true;
  bool in_region_ = false;
  bool region_is_cut_ = false;
  size_t open_calls_ = 0;
  size_t region_base_ = 0;  // the activations below this are older than the region
  size_t whole_from_ = 0;   // the activations below this have had a gap
};

}  // namespace ptscript::report
