#include "print/script.h"

#include "base/progress.h"
#include "print/decode_log.h"
#include "print/event_files.h"
#include "print/press.h"
#include "print/record_printer.h"
#include "print/recorded_columns.h"
#include "print/sample_batches.h"
#include "print/script_setup.h"
#include "samples/losses.h"
#include "samples/merger.h"
#include "samples/order_check.h"
#include "samples/recorded.h"

namespace ptscript::print {
namespace {

using recording::Record;

class Script final : samples::Listener, samples::Sequencer::Output {
 public:
  Script(const samples::Session& session, const ScriptOptions& options)
      : session_(session),
        options_(options),
        times_(options.times.empty()
                   ? samples::TimeRanges()
                   : samples::TimeRanges(options.times, session.recording().features().sample_time,
                                         options.sequence.time == samples::SequenceOptions::Time::kRelative)),
        trace_(open_trace(session, options, times_)),
        config_(trace_ ? &trace_->config() : nullptr),
        catalog_(session.recording(), config_, options.itrace, session.library(), options.probes),
        period_(trace_ ? samples::Period::of(options.itrace, *config_) : samples::Period{}),
        synthesizer_(trace_ ? std::make_unique<samples::Synthesizer>(*trace_, catalog_, options.itrace,
                                                                     period_, wants_instructions(options))
                            : nullptr),
        accesses_(session, options.bpf),
        layouts_(make_layouts(session, config_, catalog_, options.fields, options.style, accesses_)),
        recorded_(session, catalog_, options.recorded,
                  [this](samples::Sample& one, samples::Past& past) {
                    if (!is_filtered_out(one.context->thread.tid)) sequencer_.add_recorded(one, past);
                  }),
        sequencer_(trace_.get(), synthesizer_.get(), catalog_, options.itrace, options.selection, times_,
                   add_stages(), *this),
        batches_(session, options, catalog_, times_, sequence_),
        workers_(session.jobs()),
        press_(workers_, layouts_, synthesizer_.get(), options.selection),
        records_(session, options, layouts_, times_, sequencer_, press_),
        progress_(options.input.progress) {
    if (options.file_per_event) event_files_.emplace(session.recording().path(), layouts_);
    if (trace_ && options.itrace.log)
      log_.emplace(*trace_, options.itrace.log_flags, times_,
                   [this](std::string_view text) { press_.add(text); });
  }

  void run() {
    try {
      produce();
    } catch (const samples::DlfilterError&) {
      press_.flush();
      throw;
    }
    press_.flush();
    if (options_.shard.count == 1) losses_.report();
  }

 private:
  // The sequencer's options, with what it is to consult.
  const samples::SequenceOptions& add_stages() {
    sequence_ = options_.sequence;
    if (options_.fields.wants(Field::kSrcCode)) {
      sequence_.source_code = [this](const code::Site& site) {
        return Place{site.image, site.offset}.source_text(session_.library(), options_.style);
      };
    }
    if (catalog_.of(samples::Kind::kPebs) != nullptr)
      sequence_.pebs = &pebs_.emplace(session_.recording(), *trace_, catalog_);
    if (!options_.dlfilter.file.empty())
      sequence_.gate =
          &dlfilter_.emplace(options_.dlfilter, [this](std::string_view text) { press_.add(text); });
    if (options_.checks_order) sequence_.gate = &order_check_.emplace(times_, sequence_.gate);
    return sequence_;
  }

  void produce() {
    if (options_.filter) options_.filter->start(trace_.get());
    press_.set_printing(options_.shard.number == 1);
    if (dlfilter_) dlfilter_->start(session_, config_, options_.selection, options_.style.kernel_path);
    if (options_.dump) {
      records_.dump([this](const Record& record) { on_record(record); });
    } else if (!trace_ && !sequencer_.looks_back() &&
               SampleBatches::can_print(session_, options_, layouts_)) {
      batches_.run(press_, [this](const Record& record) { on_record(record); });
    } else {
      samples::run_shard(options_.shard,
                         {session_.recording(), options_.input.order, trace_.get(), period_, workers_, *this,
                          sequencer_.is_needed(), [this](bool on) { press_.set_printing(on); }});
    }
    recorded_.finish();
    if (log_) log_->finish();
    if (event_files_) press_.add(event_files_->finish());
    if (order_check_) order_check_->finish();
    if (dlfilter_) dlfilter_->stop();
    if (options_.filter) options_.filter->finish();
  }

  bool is_filtered_out(int32_t tid) const { return options_.filter && !options_.filter->is_in(tid); }

  void on_runs(samples::Runs runs) override {
    if (!options_.filter && !log_) return add(runs);
    for (const samples::Run& whole : runs) {
      const samples::Run run = options_.filter ? options_.filter->clip(whole) : whole;
      if (run.begin == run.end) continue;
      if (log_) log_->add(run);
      add({&run, 1});
    }
  }

  void add(samples::Runs runs) {
    if (sequencer_.only_indents()) return press_.add(sequencer_.indent(runs));
    if (sequencer_.is_needed()) return sequencer_.add(runs);
    if (synthesizer_->makes_samples()) press_.add(runs);
  }

  void on_sample(const samples::Sample& sample) override {
    const Layout& layout = layouts_[sample.source->index];
    const samples::Past* past = RecordedPast::is_needed(layout) ? recorded_past_.of(sample, layout) : nullptr;
    if (past == nullptr) return send(sample);
    samples::Sample completed = sample;
    completed.past = past;
    send(completed);
  }

  void send(const samples::Sample& sample) {
    if (event_files_) return event_files_->add(sample);
    press_.add(sample, sample.record == nullptr ? sequencer_.flow() : nullptr);
  }

  void on_error(const recording::AuxtraceError& error) override {
    if (log_) log_->add(error);
    losses_.add(error);
    // The loss of data is told by a record, which -C does not drop.
    const bool is_shown = options_.selection.allows_cpu(error.cpu) ||
                          error.code == std::to_underlying(trace::ErrorCode::kLostData);
    if (is_shown && !is_filtered_out(error.tid)) records_.print(error);
  }

  void on_record(const Record& record) override {
    if (log_) log_->add(record);
    losses_.add(record);
    if (pebs_) pebs_->learn_from(record);
    if (!recorded_.add(record)) records_.print(record);
  }

  bool prints(const trace::Event& event) const override {
    return (event.kinds & trace::Event::kPsb) != 0 ? options_.itrace.power : options_.itrace.branches;
  }

  void on_progress(uint64_t done, uint64_t total) override { progress_.update(done, total); }

  const samples::Session& session_;
  const ScriptOptions& options_;
  samples::TimeRanges times_;
  std::unique_ptr<trace::Trace> trace_;
  const trace::Config* config_;
  samples::Catalog catalog_;
  samples::Period period_;
  std::unique_ptr<samples::Synthesizer> synthesizer_;
  samples::Accesses accesses_;
  std::vector<Layout> layouts_;
  samples::RecordedSamples recorded_;
  std::optional<samples::Pebs> pebs_;
  std::optional<samples::Dlfilter> dlfilter_;
  std::optional<samples::OrderCheck> order_check_;
  samples::SequenceOptions sequence_;
  samples::Sequencer sequencer_;
  SampleBatches batches_;
  Workers workers_;
  Press press_;
  RecordPrinter records_;
  Progress progress_;
  std::optional<EventFiles> event_files_;
  std::optional<DecodeLog> log_;
  RecordedPast recorded_past_;
  samples::Losses losses_;
};

}  // namespace

bool run_script(ScriptOptions options) {
  auto recording = std::make_unique<const recording::Recording>(options.input.path);
  if (!options.header.header_only) refuse_unsupported(*recording, options);
  std::string header;
  append_header(header, *recording, options.header);
  if (options.shard.number == 1) write_output(header);
  if (options.header.header_only) return recording->is_whole();

  complete(options, *recording);
  const samples::Session session(std::move(recording), options.input);
  Script(session, options).run();
  return session.recording().is_whole();
}

}  // namespace ptscript::print
