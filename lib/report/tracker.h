#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "report/activations.h"
#include "samples/flow.h"

namespace ptscript::report {

// Takes the runs of a trace in order, keeps each thread's stack and costs, and tells an observer.
class Tracker {
 public:
  Tracker(const trace::Trace& trace, const Scope& scope, Functions& functions, Observer& observer);
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;
  ~Tracker();

  // Whether the trace must have a step for each block.
  static bool needs_blocks(const Scope& scope, const Observer& observer);

  void add(const samples::Run& run);
  // Lets go of threads that have exited.
  void add(const recording::Record& record);
  // Ends every call. Throws an Error if the subject never ran, or not as often as the scope asks.
  void finish();

  // The step in hand, in its batch.
  uint32_t unit() const { return unit_; }

 private:
  struct Track;
  struct Lane {
    Track* track = nullptr;  // that it last ran
    uint64_t restarts = 0;
    uint64_t flow = 0;  // these two are its last run's, if the next may take all else for granted
    const trace::Context* context = nullptr;
    std::optional<trace::Step> last;  // of its last batch, unless runs may be left out
  };

  Track& arrive(const samples::Run& run);
  bool may_have_probes(const code::Site& site) {
    return stage_.functions.is(stage_.functions.of(site), Functions::kHasProbes);
  }
  template <bool kSkims>
  void walk(const samples::Run& run, Track& track);
  void take(const trace::Step& step, Track& track, bool is_plain);
  void take_any(const samples::Flow& flow, Track& track);
  void take_event(const trace::Step& step, const trace::Event& event, Track& track);
  void take_block(const trace::Step& before, const trace::Step& step, Track& track);
  void take_mark(bool begins, bool ends, Track& track);
  void read_clock(const trace::Step& step, Track& track);
  void retire(uint64_t owner);

  const trace::Trace& trace_;
  Stage stage_;
  bool detailed_;
  bool skims_;  // of the blocks, only those with probes matter
  std::unordered_map<uint64_t, std::unique_ptr<Track>> tracks_;
  std::vector<Lane> lanes_;                          // by stream
  std::deque<std::pair<uint64_t, uint64_t>> exits_;  // times and owners
  uint32_t thread_count_ = 0;
  uint32_t unit_ = 0;
  const samples::CycleCount* cycles_ = nullptr;  // the last reading, in the run in hand
  const samples::CycleCount* cycles_end_ = nullptr;
};

}  // namespace ptscript::report
