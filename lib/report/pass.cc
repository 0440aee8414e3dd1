#include "report/pass.h"

#include "base/error.h"
#include "base/messages.h"
#include "base/progress.h"
#include "report/tracker.h"
#include "samples/merger.h"
#include "samples/time_ranges.h"

namespace ptscript::report {
namespace {

trace::Config config_of(const recording::Recording& recording) {
  const std::optional<trace::Config> config = trace::read_config(recording);
  if (!config) fail("{} holds no Intel PT; record it with perf record -e intel_pt//u", recording.path());
  if (!config->branches || !config->has_tnt)
    fail("{} does not trace every branch; record it without branch=0 and notnt", recording.path());
  return *config;
}

class Feeder final : public samples::Listener {
 public:
  Feeder(Tracker& tracker, std::map<trace::ErrorCode, uint64_t>& gaps, samples::Losses& losses,
         bool shows_progress)
      : tracker_(tracker), gaps_(gaps), losses_(losses), progress_(shows_progress) {}

 private:
  void on_runs(samples::Runs runs) override {
    for (const samples::Run& run : runs) tracker_.add(run);
  }
  void on_error(const recording::AuxtraceError& error) override {
    gaps_[static_cast<trace::ErrorCode>(error.code)]++;
  }
  void on_record(const recording::Record& record) override {
    losses_.add(record);
    tracker_.add(record);
  }
  void on_progress(uint64_t done, uint64_t total) override { progress_.update(done, total); }

  Tracker& tracker_;
  std::map<trace::ErrorCode, uint64_t>& gaps_;
  samples::Losses& losses_;
  Progress progress_;
};

}  // namespace

Pass::Pass(const samples::Session& session, const Scope& scope)
    : session_(session), scope_(scope), config_(config_of(session.recording())), functions_(scope) {}

void Pass::run(Observer& observer) {
  trace::Options options{.cycles = counts_cycles_};
  // A step's instructions are not split where a window or a thread's turn ends in the midst of them.
  if (scope_.times.empty() && !config_.traces_kernel) options.grain = trace::Grain::kFunctions;
  if (Tracker::needs_blocks(scope_, observer)) options.grain = trace::Grain::kBlocks;
  if (!scope_.times.empty()) {
    options.windows = samples::TimeRanges(scope_.times, session_.recording().features().sample_time)
                          .in_ticks(config_.scale);
  }
  session_.expect_names(true);
  trace_ = session_.open_trace(std::move(options));
  Tracker tracker(*trace_, scope_, functions_, observer);
  Feeder feeder(tracker, gaps_, lost_records_, session_.shows_progress());
  Workers workers(session_.jobs());
  samples::Merger(trace_.get(), {}, workers, feeder).run(session_.recording());
  tracker.finish();
}

void Pass::note_gaps() const {
  for (const auto& [error, count] : samples::without_sequels(gaps_))
    note("the trace has gaps, so counts fall short: {} ({}); {}", samples::message_of(error), count,
         samples::remedy_for(error));
  lost_records_.report();
}

}  // namespace ptscript::report
