// A slice is a pair of events, B and E. Many calls begin and end within one step of the clock, and only the
// order of such pairs tells a viewer how they nest. A call's B is held back until it proves long enough.
#include "report/timeline.h"

#include <fmt/compile.h>

#include <charconv>

#include "base/error.h"
#include "base/messages.h"
#include "report/json.h"
#include "report/lines.h"
#include "report/pass.h"

namespace ptscript::report {
namespace {

// Viewers hold about this many slices.
constexpr uint64_t kManySlices = 2'000'000;

class Timeline final : public Observer {
 public:
  Timeline(const Pass& pass, uint64_t min_duration) : pass_(pass), min_duration_(min_duration) {
    out_.append(R"({"displayTimeUnit":"ns","traceEvents":[)");
  }

  void finish() {
    if (slices_ == 0) fail("no selected code ran, or no call of it is long enough");
    out_.append("\n]}\n");
    out_.flush();
    if (slices_ > kManySlices)
      note("{} slices may be too many for a viewer; --min-duration, --time and --call make fewer", slices_);
  }

 private:
  struct Slice {
    FunctionId function;
    uint64_t start;
    uint64_t ordinal;
  };
  struct Track {
    std::vector<Slice> open;
    size_t begun = 0;  // of those, the ones whose B is out
    std::string ids;   // the members that name the track
  };

  uint64_t now(const Thread& thread) const {
    return pass_.timed() ? pass_.time_of(thread.now.time) : thread.now.instructions;
  }

  // `rest` is any further members, each after a comma.
  void add_event(const Thread& thread, char phase, uint64_t time, std::string_view name,
                 std::string_view rest = "") {
    std::string& ids = tracks_[thread].ids;
    if (ids.empty()) ids = fmt::format(R"("pid":{},"tid":{})", thread.view.pid, thread.view.tid);
    std::array<char, 64> start{};
    const char* end = fmt::format_to(start.data(), FMT_COMPILE("\n{{\"ph\":\"{}\",\"ts\":{}.{:03},"), phase,
                                     time / 1000, time % 1000);
    out_.append(std::exchange(separator_, ","));
    for (const std::string_view part : {std::string_view(start.data(), end), std::string_view(ids),
                                        std::string_view(",\"name\":"), name, rest})
      out_.append(part);
    out_.append("}");
  }

  const std::string& name_of(FunctionId function) {
    names_.resize(pass_.functions().size());
    if (names_[function].empty()) names_[function] = json_string(pass_.functions().label(function));
    return names_[function];
  }

  bool is_drawn(const Slice& slice) const { return !pass_.functions().is(slice.function, Functions::kGlue); }

  void on_enter(const Thread& thread, FunctionId function, Entry /*entry*/, uint64_t ordinal) override {
    tracks_[thread].open.push_back({function, now(thread), ordinal});
  }

  void on_leave(const Thread& thread, bool cut) override {
    Track& track = tracks_[thread];
    const Slice& ended = track.open.back();
    if (const uint64_t time = now(thread); is_drawn(ended) && time - ended.start >= min_duration_) {
      for (const Slice& slice : std::span(track.open).subspan(track.begun)) {
        if (!is_drawn(slice)) continue;
        add_event(thread, 'B', slice.start, name_of(slice.function),
                  slice.ordinal != 0 ? fmt::format(R"(,"args":{{"call":{}}})", slice.ordinal) : "");
      }
      track.begun = track.open.size();
      add_event(thread, 'E', time, name_of(ended.function), cut ? R"(,"args":{"cut":true})" : "");
      slices_++;
    }
    track.open.pop_back();
    track.begun = std::min(track.begun, track.open.size());
  }

  void on_end(const Thread& thread) override {
    if (tracks_[thread].ids.empty()) return;
    const std::string name =
        fmt::format(R"(,"args":{{"name":{}}})", json_string(samples::comm_of(thread.view)));
    add_event(thread, 'M', 0, R"("thread_name")", name);
    if (thread.view.pid == thread.view.tid) add_event(thread, 'M', 0, R"("process_name")", name);
    tracks_[thread] = {};
  }

  void mark(const Thread& thread, std::string_view category, std::string_view name) {
    add_event(thread, 'i', now(thread), json_string(name), fmt::format(R"(,"s":"t","cat":"{}")", category));
  }
  void on_gap(const Thread& thread, std::string_view cause) override { mark(thread, "gap", cause); }
  void on_ptwrite(const Thread& thread, uint64_t value) override {
    mark(thread, "ptwrite", fmt::format("ptwrite {:#x}", value));
  }
  void on_probe(const Thread& thread, const binary::Probe& probe) override {
    mark(thread, "probe", probe.provider + ":" + probe.name);
  }
  bool wants_probes() const override { return true; }

  const Pass& pass_;
  uint64_t min_duration_;
  Lines out_;
  std::string_view separator_;
  PerThread<Track> tracks_;
  std::vector<std::string> names_;
  uint64_t slices_ = 0;
};

}  // namespace

uint64_t parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits = {
      {{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
  double value = -1;
  const char* end = text.data() + text.size();
  const std::string_view unit(std::from_chars(text.data(), end, value).ptr, end);
  for (const auto& [name, size] : kUnits) {
    if ((unit == name || (unit.empty() && value == 0)) && value >= 0 && value * size < 1e18)
      return static_cast<uint64_t>(value * size);
  }
  fail("bad duration '{}': it is like 500ns, 2.5us, 1ms or 1s", text);
}

void print_timeline(const samples::Session& session, const Scope& scope, uint64_t min_duration) {
  Pass pass(session, scope);
  if (!pass.timed()) note("the trace has no time, so each instruction is drawn as a nanosecond");
  Timeline timeline(pass, min_duration);
  pass.run(timeline);
  pass.note_gaps();
  timeline.finish();
}

}  // namespace ptscript::report
