#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "calls/stack.h"
#include "samples/indenter.h"
#include "samples/pebs.h"
#include "samples/selection.h"
#include "samples/synthesizer.h"
#include "samples/time_ranges.h"
#include "samples/unmerger.h"

namespace ptscript::samples {

// A say in which samples are printed, for code from outside: see dlfilter.h.
class Gate {
 public:
  virtual ~Gate() = default;
  // Before any selection, and after all of it.
  virtual bool admits_early(const Sample& sample) = 0;
  virtual bool admits(const Sample& sample) = 0;
};

// All that is asked for that depends on earlier samples.
struct SequenceOptions {
  enum class Time : uint8_t { kAbsolute, kRelative, kDelta };
  Time time = Time::kAbsolute;
  bool periods = false;  // these two are printed
  bool call_indent = false;
  std::function<const binary::SourceText*(const code::Site&)> source_code;  // if that is printed too
  bool one_by_one = false;  // the output cannot take whole runs
  NameList graph_functions;
  std::string switch_on;  // names of events
  std::string switch_off;
  bool show_switch_samples = false;
  Gate* gate = nullptr;
  const Pebs* pebs = nullptr;  // needed if the catalog has such a source
};

// The one stage that sees every sample in order. It keeps stacks and counters, selects, and hands on each
// sample with what it needs to know of the past. Runs that need none of that go around it.
class Sequencer {
 public:
  class Output {
   public:
    virtual ~Output() = default;
    // What the sample points to, its flow and its record apart, lasts only for the call.
    virtual void on_sample(const Sample& sample) = 0;
  };

  // `trace` and `synthesizer` are null if there is no trace. Throws an Error for an unknown event name.
  Sequencer(const trace::Trace* trace, const Synthesizer* synthesizer, const Catalog& catalog,
            const Itrace& itrace, const Selection& selection, const TimeRanges& times,
            const SequenceOptions& options, Output& output);

  // Whether runs must come this way.
  bool is_needed() const { return needed_; }
  // Whether all that they need is `indent`, in place of `add`.
  bool only_indents() const { return only_indents_; }
  // Without a trace: whether a sample fares as it does because of earlier ones.
  bool looks_back() const;
  void add(Runs runs);
  // Returns the units that may yield samples, of the threads that are selected. They last until the next
  // call.
  Units indent(Runs runs);
  // Of the sample in hand, if that is from the trace.
  const Flow* flow() const { return flow_; }
  void add_recorded(Sample& sample, Past& past);
  // For any line with a time, in the order of the lines.
  uint64_t show_time(uint64_t time);

  // The synthesizer's sink.
  static void prefetch(const trace::Step& /*soon*/, const trace::Step& /*later*/) {}
  Sequencer& for_any() { return *this; }
  static bool judges_places() { return false; }
  void on_usual(Sample& sample, Position position, size_t /*stream*/, uint64_t /*tsc*/) {
    on_sample(sample, position);
  }
  void on_sample(Sample& sample, const Position& position);

 private:
  struct ThreadPast {
    calls::Stack stack;
    std::vector<LastBranch> branches;  // newest last; up to twice as many as are wanted
    std::pair<size_t, uint64_t> snapshot;
    std::optional<size_t> graph_depth;  // where --graph-function was entered
    const binary::SourceText* source = nullptr;
  };
  // A stream's counts at its last sample of one kind.
  struct Counts {
    uint64_t period_start = 0;
    uint64_t instructions = 0;
    uint64_t cycles = 0;
  };

  void enter(const Run& run);
  template <class Visit>
  void follow_to(uint32_t end, Visit visit, unsigned stops = 0);
  void follow_any(uint32_t unit);
  void expand(const Run& run);
  void expand_sparsely(const Run& run);
  ThreadPast& past_of(const trace::Context& context);
  std::pair<size_t, uint64_t> snapshot() const;
  void check_snapshot() { is_stale_ = has_snapshots_ && thread_->snapshot != snapshot(); }
  void start_afresh();
  void remember_branch(const trace::Step& step);
  bool skips() { return itrace_.skip != 0 && skipped_++ < itrace_.skip; }
  void add_pebs(const Sample& made);
  bool count(Sample& sample, const Position& position, Past& past);
  void add_callchain(const Sample& sample, Past& past);
  void add_last_branches(const Sample& sample, Past& past);
  void select(Sample& sample, Past& past, bool thread_allowed);
  bool within_graph(const Sample& sample);
  bool switched_on(const Source& source);

  const trace::Trace* trace_;
  const Synthesizer* synthesizer_;
  const Itrace& itrace_;
  const Selection& selection_;
  const TimeRanges& times_;
  const SequenceOptions& options_;
  Output& output_;
  bool keeps_threads_;
  bool needed_;
  bool only_indents_ = false;
  bool has_snapshots_ = false;  // and keeps threads
  size_t ring_size_ = 0;
  uint64_t kernel_start_ = 0;

  const Flow* flow_ = nullptr;  // of the run in hand
  uint32_t followed_ = 0;       // the first of its units that the thread's past does not have
  size_t reading_ = 0;          // the last of its cycle counts that has been passed
  ThreadPast* thread_ = nullptr;
  bool thread_allowed_ = true;
  bool is_stale_ = false;  // the thread's past is from another snapshot

  std::unordered_map<uint64_t, ThreadPast> threads_;
  ByContext<std::pair<ThreadPast*, bool>> owners_;  // and whether each is selected
  std::vector<std::array<Counts, 3>> counts_;       // by stream, then by the first three Kinds
  std::vector<uint64_t> snapshots_;                 // by stream
  uint64_t skipped_ = 0;
  uint64_t time_origin_ = 0;
  Unmerger unmerger_;
  Indenter indenter_;
  const Source* switch_on_ = nullptr;
  const Source* switch_off_ = nullptr;
  bool switched_off_ = false;
  std::vector<uint64_t> callchain_;
  std::vector<LastBranch> last_branches_;
};

}  // namespace ptscript::samples
