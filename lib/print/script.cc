#include "print/script.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/messages.h"
#include "base/progress.h"
#include "print/decode_log.h"
#include "print/event_files.h"
#include "print/press.h"
#include "print/recorded_columns.h"
#include "print/records/pt_packets.h"
#include "print/records/raw_dump.h"
#include "print/records/side_band.h"
#include "print/records/spelling.h"
#include "samples/losses.h"
#include "samples/merger.h"
#include "samples/order_check.h"
#include "samples/recorded.h"

namespace ptscript::print {
namespace {

using recording::Record;
using trace::ErrorCode;

constexpr Fields kInstructionFields = {Field::kInsn, Field::kInsnLen, Field::kDisasm};

bool wants_instructions(const ScriptOptions& options) {
  return options.fields.wants_any(kInstructionFields) || !options.dlfilter.file.empty();
}

// Works out what each option implies for the others.
void complete(ScriptOptions& options, const recording::Recording& recording) {
  options.style.dialect = options.dialect.value_or(Dialect::of_recorder(recording.features().perf_version));
  if (options.input.recovery != trace::Recovery::kPerf) options.style.dialect.lowest_dwarf_address = 0;
  options.style.flags = options.fields.wants_flags();
  options.input.binaries.demangling =
      options.demangle ? options.style.dialect.demangling : binary::Demangling::none;
  if (!options.itrace.given && !options.probes) options.itrace.add_defaults();
  if (!options.itrace.given && options.probes) options.itrace.errors = true;
  if (options.itrace.callchain || options.itrace.add_callchain) options.style.callchains = true;
  if (options.itrace.callchain)
    options.style.max_stack = std::max<size_t>(options.style.max_stack, options.itrace.callchain_size);
  if (options.fields.wants(Field::kAccess) && options.bpf.objects.empty())
    fail("-F asks for 'access', which needs the program's object file; give it with --bpf-object");
  if (!options.fields.wants(Field::kAccess) && !options.bpf.objects.empty())
    note("--bpf-object shows nothing without -F+access");
  options.recorded.instructions = wants_instructions(options);
  options.sequence.periods = options.fields.wants(Field::kPeriod);
  options.sequence.call_indent = options.fields.wants(Field::kCallIndent);
  options.sequence.one_by_one = options.file_per_event;
  if (options.shard.count > 1 &&
      (options.dump || options.file_per_event || options.itrace.log || options.filter)) {
    fail("--shard cannot divide -D, --call, --per-event-dump or --itrace=d");
  }
  if (options.order == recording::Order::kFile && !options.dump && options.itrace.decode &&
      recording.auxtrace_info()) {
    fail("--show-round-events leaves the records unsorted, so a trace cannot be decoded; add --no-itrace");
  }
}

std::unique_ptr<trace::Trace> open_trace(const samples::Session& session, const ScriptOptions& options,
                                         const samples::TimeRanges& times) {
  const samples::Itrace& itrace = options.itrace;
  const std::optional<trace::Config> config =
      itrace.decode && !options.dump ? trace::read_config(session.recording()) : std::nullopt;
  if (!config) return nullptr;
  const samples::Period period = samples::Period::of(itrace, *config);
  trace::Options walk{
      .quick = itrace.quick,
      .untimed = itrace.untimed,
      .ticks = period.kind == samples::Period::Kind::kTicks,
      .cycles = itrace.cycles || options.fields.wants(Field::kIpc) || !options.dlfilter.file.empty(),
      .stale_instructions = wants_instructions(options),
      .windows = times.in_ticks(config->scale)};
  if (period.kind != samples::Period::Kind::kNever || walk.cycles || options.probes ||
      (options.filter && options.filter->needs_blocks()))
    walk.grain = trace::Grain::kBlocks;
  if (period.kind == samples::Period::Kind::kEvery) walk.grain = trace::Grain::kInstructions;
  return session.open_trace(std::move(walk));
}

// Before anything is printed, so that perf can still take over.
void refuse_unsupported(const recording::Recording& recording, const ScriptOptions& options) {
  try {
    if (recording.features().has(recording::Feature::kStat))
      throw Unsupported(
          fmt::format("{} was written by perf stat, whose data is not supported", recording.path()));
    if (options.itrace.decode && !options.dump) trace::read_config(recording);
  } catch (Unsupported& refusal) {
    // The copy of a pipe has no name.
    const int input = recording.files().front().file.descriptor();
    if (struct stat status{}; fstat(input, &status) == 0 && status.st_nlink == 0)
      refusal.piped_input = dup(input);
    throw;
  }
}

class Script final : samples::Listener, samples::Sequencer::Output {
 public:
  Script(const samples::Session& session, const ScriptOptions& options)
      : session_(session),
        options_(options),
        times_(options.times.empty()
                   ? samples::TimeRanges()
                   : samples::TimeRanges(options.times, session.recording().features().sample_time)),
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
                  [this](const auto& one) {
                    if (!is_filtered_out(one.context->thread.tid)) sequencer_.add_recorded(one);
                  }),
        sequencer_(trace_.get(), synthesizer_.get(), catalog_, options.itrace, options.selection, times_,
                   add_stages(), *this),
        workers_(session.jobs()),
        press_(workers_, layouts_, synthesizer_.get(), options.selection),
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
    if (options_.fields.wants(Field::kSrcCode)) sequence_.source_code = &session_.library();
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
      dump();
    } else {
      samples::run_shard(options_.shard,
                         {session_.recording(), options_.order, trace_.get(), period_, workers_, *this,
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

  void on_run(const samples::Run& whole, const std::shared_ptr<const samples::Flow>& flow) override {
    const samples::Run run = options_.filter ? options_.filter->clip(whole) : whole;
    if (run.begin == run.end) return;
    if (log_) log_->add(run);
    if (sequencer_.is_needed()) {
      flow_ = &flow;
      sequencer_.add(run);
    } else if (synthesizer_->makes_samples() && options_.selection.allows(*run.context)) {
      press_.add(run, flow);
    }
  }

  void on_sample(const samples::Sample& sample) override {
    if (const Layout& layout = layouts_[sample.source->index]; RecordedPast::is_needed(layout)) {
      const samples::Past past = recorded_past_.of(sample, layout);
      samples::Sample completed = sample;
      completed.past = &past;
      return send(completed);
    }
    send(sample);
  }

  void send(const samples::Sample& sample) {
    if (event_files_) return event_files_->add(sample);
    press_.add(sample, sample.record == nullptr ? *flow_ : no_flow_);
  }

  void on_error(const recording::AuxtraceError& error) override {
    if (log_) log_->add(error);
    losses_.add(error);
    const samples::Itrace& itrace = options_.itrace;
    const auto code = static_cast<ErrorCode>(error.code);
    if (!itrace.errors || is_filtered_out(error.tid) ||
        (code == ErrorCode::kOverflow && itrace.error_flags.lacks('o')) ||
        (code == ErrorCode::kLostData && itrace.error_flags.lacks('l'))) {
      return;
    }
    append_auxtrace_error(text_, error);
    send_text();
  }

  void on_record(const Record& record) override {
    if (log_) log_->add(record);
    losses_.add(record);
    if (pebs_) pebs_->learn_from(record);
    if (recorded_.add(record)) return;
    if (const auto* deferred = record.as<recording::DeferredCallchain>()) {
      show(record, *deferred);
    } else if (const auto* error = record.as<recording::AuxtraceError>()) {
      if (options_.itrace.decode) append_auxtrace_error(text_, *error);
    } else if (options_.shown_records.contains(record.type)) {
      show(record);
    }
    send_text();
  }

  bool prints(const trace::Event& event) const override {
    return (event.kinds & trace::Event::kPsb) != 0 ? options_.itrace.power : options_.itrace.branches;
  }

  void on_progress(uint64_t done, uint64_t total) override { progress_.update(done, total); }

  void send_text() {
    press_.add(text_);
    text_.clear();
  }

  machine::ThreadView thread_at(const Record& record, int32_t pid, int32_t tid) const {
    const bool before = record.type == recording::RecordType::kExit;
    return session_.machine().view(
        pid, tid, before ? machine::moment_before(record.ordinal) : machine::moment_after(record.ordinal));
  }

  std::string kernel_symbol(uint64_t address) const {
    const Place place = Place::at({.kernel = session_.machine().kernel().latest()}, address);
    std::string name;
    if (place.symbol != nullptr) append_symbol(name, place, true);
    return name;
  }

  void show(const Record& record) {
    if (const std::optional<LineStart> start = line_start_of(record)) {
      const recording::SampleId& id = start->id;
      if (!options_.selection.allows_cpu(id.cpu)) return;
      const Layout& layout = layouts_[record.event->index];
      const machine::ThreadView thread = thread_at(record, start->pid, start->tid);
      const uint64_t shown_time = layout.fields.has(Field::kTime) ? sequencer_.show_time(id.time) : 0;
      append_heading(text_,
                     {start->tid != -1 ? &thread : nullptr, id.pid, id.tid, id.cpu, id.time, shown_time,
                      record.misc, record.type},
                     layout);
    }
    const auto* poke = record.as<recording::TextPoke>();
    append_side_band(text_, record, poke != nullptr ? kernel_symbol(poke->address) : "");
  }

  void show(const Record& record, const recording::DeferredCallchain& deferred) {
    const recording::SampleId& id = record.id;
    const Layout& layout = layouts_[record.event->index];
    const trace::Context context{0, id.cpu, thread_at(record, id.pid, id.tid)};
    if (layout.fields.empty() || !times_.contains(id.time) || !options_.selection.allows(context) ||
        options_.selection.judges_places()) {
      return;
    }
    append_heading(text_,
                   {&context.thread, id.pid, id.tid, id.cpu, id.time, sequencer_.show_time(id.time),
                    record.misc, record.type},
                   layout);
    deferred_chains_.append_deferred(text_, deferred, context.thread, layout);
  }

  void dump() {
    const auto drain = [&](std::string& /*text*/) { send_text(); };
    const auto after_record = [&](std::string& text, const Record& record) {
      if (const auto* sample = record.as<recording::Sample>()) {
        const machine::ThreadView thread = thread_at(record, record.id.pid, record.id.tid);
        const machine::Region* region = samples::region_of(thread, sample->ip, record.cpu_mode());
        dump_sample_place(text, record, samples::comm_of(thread),
                          region != nullptr ? region->image->long_name() : "");
      }
      send_text();
      on_record(record);
    };
    dump_recording(text_, session_.recording(), options_.order,
                   {after_record, [&](std::string& text, Bytes data) { dump_pt_packets(text, data, drain); },
                    [&](uint64_t address) { return kernel_symbol(address); }});
    send_text();
  }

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
  Workers workers_;
  Press press_;
  Progress progress_;
  std::optional<EventFiles> event_files_;
  std::optional<DecodeLog> log_;
  const std::shared_ptr<const samples::Flow> no_flow_;
  const std::shared_ptr<const samples::Flow>* flow_ = &no_flow_;  // of the run in hand
  RecordedPast recorded_past_;
  CallchainPrinter deferred_chains_;
  samples::Losses losses_;
  std::string text_;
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
