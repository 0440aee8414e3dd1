#include "samples/shard.h"

#include <algorithm>
#include <optional>

#include "base/words.h"

namespace ptscript::samples {
namespace {

using trace::Step;

constexpr uint64_t kMaxShards = 1 << 16;
constexpr uint64_t kMarksPerShard = 16;
// Enough for a cold walk to have recovered all of its state.
constexpr uint64_t kRunUp = 4096;

// A trace without time has long stretches of one Moment, and is cut at a PSB within one.
struct Cut {
  uint64_t time = ~uint64_t{0};
  uint64_t psb = 0;

  auto operator<=>(const Cut&) const = default;
};

std::vector<Cut> marks_in(const trace::Trace& trace, uint64_t shards) {
  uint64_t total = 0;
  for (const trace::Stream& stream : trace.streams()) total += stream.size();
  const uint64_t stride =
      std::max<uint64_t>(total / (shards * kMarksPerShard * trace.streams().size() + 1), 1024);
  const std::vector<trace::Window>& windows = trace.options().windows;
  std::vector<Cut> marks;
  for (const trace::Stream& stream : trace.streams()) {
    for (uint64_t position = 0, psb = 0; position < stream.size(); position += stride) {
      if (psb <= position) psb = stream.find_psb(position);
      if (psb == stream.size()) break;
      if (!trace.timed()) {
        marks.push_back({trace.turn_of(stream, stream.segments()[stream.segment_at(psb)]), psb});
      } else if (const auto time = stream.time_of_psb(psb);
                 time &&
                 (windows.empty() || (*time >= windows.front().first && *time <= windows.back().last))) {
        marks.push_back({*time, 0});
      }
    }
  }
  std::ranges::sort(marks);
  return marks;
}

// Where the part begins and ends. Without a trace, the time of a record is its ordinal.
std::pair<Cut, Cut> cuts_of(Shard shard, const ShardedRun& run) {
  std::vector<Cut> marks;
  uint64_t records = 0;
  if (run.trace != nullptr) {
    marks = marks_in(*run.trace, shard.count);
  } else {
    recording::Cursor cursor = run.recording.records({.order = recording::Order::kFile});
    while (cursor.next() != nullptr) records++;
  }
  const auto cut = [&](uint64_t before) {
    if (before == 0) return Cut{0, 0};
    if (before == shard.count || (run.trace != nullptr && marks.empty())) return Cut{};
    return run.trace != nullptr ? marks[marks.size() * before / shard.count]
                                : Cut{records * before / shard.count, 0};
  };
  return {cut(shard.number - 1), cut(shard.number)};
}

// Where a stream's walk may begin, if nothing before `cut` is wanted.
uint64_t start_before(const trace::Trace& trace, const trace::Stream& stream, Cut cut) {
  uint64_t needed = 0;
  if (trace.timed()) {
    needed = stream.last_psb_before(cut.time, 0).value_or(0);
  } else {
    for (const trace::Segment& segment : stream.segments()) {
      const uint64_t turn = trace.turn_of(stream, segment);
      if (turn <= cut.time) needed = turn < cut.time ? segment.end() : std::min(cut.psb, segment.end());
    }
  }
  for (uint64_t back = 2 * kRunUp; back < needed; back *= 2) {
    if (const uint64_t psb = stream.find_psb(needed - back); psb + kRunUp <= needed) return psb;
  }
  return 0;
}

class Part final : public Listener {
 public:
  struct Ended {};
  struct InDoubt {};

  // `resumes`: an earlier pass printed the part up to its first doubt.
  Part(const ShardedRun& run, std::pair<Cut, Cut> cuts, bool seeks, bool resumes)
      : run_(run), cuts_(cuts), seeks_(seeks), resumes_(resumes), begun_(cuts.first == Cut{0, 0}) {}

  // An event, and so a cut at a PSB, can only be at the start of a run.
  void on_runs(Runs runs) override {
    while (next_cut().psb != 0) {
      const auto found =
          std::ranges::find_if(runs, [&](const Run& run) { return begins_at(run, next_cut()); });
      if (found == runs.end()) break;
      pass_on({runs.begin(), found});
      runs = {found, runs.end()};
      pass_cut();
    }
    pass_on(runs);
  }

  Alarms alarms() const override {
    return {.time = next_cut().time + (next_cut().psb != 0 ? 1 : 0),
            .tie = seeks_ || resumes_ ? cuts_.first.time : ~uint64_t{0}};
  }

  void on_time(uint64_t time) override {
    while (time != ~uint64_t{0} && Cut{time, 0} >= next_cut()) pass_cut();
  }

  void on_record(const recording::Record& record) override {
    on_time(run_.trace != nullptr ? run_.trace->time_of(record) : record.ordinal);
    run_.listener.on_record(record);
  }

  void on_error(const recording::AuxtraceError& error) override {
    if (is_heard()) run_.listener.on_error(error);
  }

  void on_doubt(std::optional<uint64_t> time) override {
    if (!begun_ && !time) return;
    if (seeks_) throw InDoubt();
    if (std::exchange(resumes_, false) && begun_) run_.set_printing(true);
  }

  bool prints(const trace::Event& event) const override { return run_.listener.prints(event); }
  void on_progress(uint64_t done, uint64_t total) override { run_.listener.on_progress(done, total); }

 private:
  bool is_heard() const { return run_.needs_past || (begun_ && !resumes_); }
  Cut next_cut() const { return begun_ ? cuts_.second : cuts_.first; }

  void pass_on(Runs runs) {
    if (!runs.empty() && is_heard()) run_.listener.on_runs(runs);
  }

  void pass_cut() {
    if (std::exchange(begun_, true)) throw Ended();
    if (!resumes_) run_.set_printing(true);
  }

  static bool begins_at(const Run& run, Cut cut) {
    const Step& first = run.steps().front();
    return first.time == cut.time && first.is(Step::kEvent) &&
           run.flow->batch->event_at(run.begin).psb_position >= cut.psb;
  }

  const ShardedRun& run_;
  std::pair<Cut, Cut> cuts_;
  bool seeks_;
  bool resumes_;
  bool begun_;
};

}  // namespace

Shard Shard::parse(std::string_view text) {
  const std::vector<std::string_view> numbers = split(text, "/");
  const Shard shard = numbers.size() == 2
                          ? Shard{to_number(numbers[0]).value_or(0), to_number(numbers[1]).value_or(0)}
                          : Shard{0, 0};
  if (shard.number == 0 || shard.number > shard.count || shard.count > kMaxShards) {
    fail("bad --shard={}: it is K/N, with K from 1 to N and N at most {}", text, kMaxShards);
  }
  return shard;
}

void run_shard(Shard shard, const ShardedRun& run) {
  if (shard.count == 1)
    return Merger(run.trace, run.period, run.workers, run.listener).run(run.recording, run.order);
  const std::pair<Cut, Cut> cuts = cuts_of(shard, run);
  const auto pass = [&](bool seeks, bool resumes) {
    Part part(run, cuts, seeks, resumes);
    Merger merger(run.trace, run.period, run.workers, part);
    for (size_t i = 0; seeks && i < run.trace->streams().size(); i++) {
      merger.start_at(i, start_before(*run.trace, run.trace->streams()[i], cuts.first));
    }
    merger.run(run.recording, run.order);
  };
  try {
    try {
      pass(run.trace != nullptr && shard.number > 1 && !run.needs_past &&
               run.period.kind <= Period::Kind::kEvery && run.trace->options().windows.empty() &&
               run.trace->switch_ip() == 0,
           false);
    } catch (const Part::InDoubt&) {
      run.set_printing(false);
      pass(false, true);
    }
  } catch (const Part::Ended&) {
    return run.set_printing(false);
  }
  // What is printed at the very end belongs to the last part.
  run.set_printing(shard.number == shard.count);
}

}  // namespace ptscript::samples
