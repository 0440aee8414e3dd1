#include "report/diff_traces.h"

#include <fmt/core.h>

#include <algorithm>

#include "binary/paths.h"
#include "report/block_counts.h"
#include "report/pass.h"
#include "report/sequences.h"

namespace ptscript::report {
namespace {

using trace::Step;

// An edit moves lines, so the inlined function is chosen first, and then a line in it.
struct InlinedChange {
  int64_t amount = 0;
  std::map<std::pair<std::string, uint32_t>, int64_t> lines;
};
using InlinedChanges = std::map<Name, std::map<std::string, InlinedChange>>;

void count_lines(const samples::Session& session, const Scope& scope, int64_t sign, InlinedChanges& changes) {
  Pass pass(session, scope);
  BlockCounts blocks;
  pass.run(blocks);
  for (const auto& [image, counts] : blocks.by_instruction()) {
    for (const auto& [offset, count] : counts) {
      const auto changed =
          changes.find(pass.functions()[pass.functions().of(image, image->symbol_at(offset), offset)].name);
      if (changed == changes.end()) continue;
      const std::vector<binary::SourceFrame> frames = image->source_at(offset);
      if (frames.empty() || frames.front().at.line == 0) continue;
      const binary::SourceFrame& frame = frames.front();
      InlinedChange& change =
          changed->second[frame.inlined ? std::string(frame.function) : changed->first.function];
      change.amount += sign * static_cast<int64_t>(count.runs);
      change.lines[{std::string(binary::base_name(frame.at.file)), frame.at.line}] +=
          sign * static_cast<int64_t>(count.runs);
    }
  }
}

// A thread's decisions are too many to keep. So a pass keeps a digest after every `stride` of them, from
// the last place that is known to agree, and the next pass looks closer.
class Decisions final : public Observer {
 public:
  static constexpr uint64_t kStride = 1 << 16;
  struct Track {
    const machine::Thread* thread = nullptr;
    uint64_t count = 0;
    uint64_t digest = 0;
    std::vector<uint64_t> digests;
    std::vector<FunctionId> stack;
    Divergence::Side first{"the thread ends"};  // at the start
  };

  // `starts` is by Thread::index, which is the same in every pass. With none, all threads start at 0.
  Decisions(Functions& functions, std::vector<uint64_t> starts)
      : functions_(functions), starts_(std::move(starts)) {}

  std::vector<Track> tracks;

 private:
  Track& track_of(const Thread& thread) {
    tracks.resize(std::max<size_t>(tracks.size(), thread.index + 1));
    tracks[thread.index].thread = thread.view.thread;
    return tracks[thread.index];
  }

  bool wants_blocks() const override { return true; }
  void on_enter(const Thread& thread, FunctionId function, Entry /*entry*/, uint64_t /*ordinal*/) override {
    track_of(thread).stack.push_back(function);
  }
  void on_leave(const Thread& thread, bool /*cut*/) override { track_of(thread).stack.pop_back(); }

  void on_block(const Thread& thread, const code::Block& block, const Step& step) override {
    const code::Exit exit = block.last.exit;
    if (!step.is(Step::kClosing) || (exit != code::Exit::kConditional && exit != code::Exit::kIndirect &&
                                     exit != code::Exit::kIndirectCall)) {
      return;
    }
    Track& track = track_of(thread);
    const uint64_t start = starts_.empty() ? 0 : starts_[thread.index];
    const uint64_t index = track.count++;
    if (index < start || (!starts_.empty() && index - start >= kStride)) return;
    track.digest = (track.digest ^ identity_of(*step.from)) * kMultiplier;
    track.digest = (std::rotl(track.digest, 29) ^ identity_of(*step.to)) * kMultiplier;
    if (!starts_.empty() || track.count % kStride == 0) track.digests.push_back(track.digest);
    if (index != start) return;
    track.first.what =
        fmt::format("{} {} {}", describe(*step.from), step.is(Step::kBranch) ? "goes to" : "falls through to",
                    describe(*step.to));
    for (const FunctionId function : track.stack) track.first.stack.push_back(functions_.label(function));
  }

  // All the code outside the selection is one place.
  uint64_t identity_of(const code::Site& site) {
    const FunctionId function = functions_.of(site);
    if (!functions_.is(function, Functions::kSelected) || functions_.is(function, Functions::kGlue)) return 0;
    while (name_hashes_.size() <= function)
      name_hashes_.push_back(std::hash<std::string>()(functions_[name_hashes_.size()].name.function));
    return name_hashes_[function] + offset_in_symbol(site);
  }

  static uint64_t offset_in_symbol(const code::Site& site) {
    return site.offset - (site.symbol() != nullptr ? site.symbol()->start : 0);
  }

  std::string describe(const code::Site& site) {
    std::string text = fmt::format("{}+{:#x}", functions_.label(functions_.of(site)), offset_in_symbol(site));
    if (const auto line = site.image != nullptr ? site.image->line_at(site.offset) : std::nullopt)
      text += fmt::format(" ({}:{})", binary::base_name(line->file), line->line);
    return text;
  }

  static constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  Functions& functions_;
  std::vector<uint64_t> starts_;
  std::vector<uint64_t> name_hashes_;
};

// The passes over one recording.
class Search {
 public:
  Search(const samples::Session& session, const Scope& scope) : session_(session), scope_(scope) {
    look();
    std::vector<const machine::Thread*> threads;
    std::vector<size_t> indices;
    for (size_t i = 0; i < tracks_.size(); i++) {
      if (tracks_[i].count == 0) continue;
      threads.push_back(tracks_[i].thread);
      indices.push_back(i);
    }
    const std::vector<std::string> names = name_threads(threads);
    for (size_t i = 0; i < names.size(); i++) by_name_[names[i]] = indices[i];
    starts_.assign(tracks_.size() + 1, ~uint64_t{0});
    tracks_.emplace_back();
  }

  const std::map<std::string, size_t>& threads() const { return by_name_; }
  // A thread that this side lacks has an empty track.
  const Decisions::Track& operator[](const std::string& thread) const { return tracks_[index_of(thread)]; }
  void start_at(const std::string& thread, uint64_t index) { starts_[index_of(thread)] = index; }

  void look() {
    Pass pass(session_, scope_);
    Decisions decisions(pass.functions(), starts_);
    pass.run(decisions);
    tracks_ = std::move(decisions.tracks);
    tracks_.resize(std::max(tracks_.size(), starts_.size()));
  }

 private:
  size_t index_of(const std::string& thread) const {
    return by_name_.contains(thread) ? by_name_.at(thread) : tracks_.size() - 1;
  }

  const samples::Session& session_;
  const Scope& scope_;
  std::map<std::string, size_t> by_name_;
  std::vector<uint64_t> starts_;
  std::vector<Decisions::Track> tracks_;
};

}  // namespace

void find_lines(const Recordings& recordings, const Scope& scope, std::vector<FunctionChange>& changes) {
  InlinedChanges inlined;
  for (const FunctionChange& change : changes) {
    if (change.self.amount() != 0) inlined[change.name];
  }
  if (inlined.empty()) return;
  count_lines(*recordings[0], scope, -1, inlined);
  count_lines(*recordings[1], scope, 1, inlined);
  for (FunctionChange& change : changes) {
    const auto& candidates = inlined[change.name];
    if (candidates.empty()) continue;
    const int64_t sign = change.self.amount() < 0 ? -1 : 1;
    const auto& [function, part] =
        *std::ranges::max_element(candidates, {}, [&](const auto& one) { return sign * one.second.amount; });
    const auto& [place, amount] =
        *std::ranges::max_element(part.lines, {}, [&](const auto& one) { return sign * one.second; });
    change.line = {function, place.first, place.second, amount};
  }
}

std::vector<Divergence> find_divergences(const Recordings& recordings, const Scope& scope) {
  std::array<Search, 2> sides = {Search(*recordings[0], scope), Search(*recordings[1], scope)};
  std::map<std::string, uint64_t> agreed;  // the decisions of each thread that differs, before it does
  for (const Search& side : sides) {
    for (const auto& [thread, index] : side.threads()) {
      if (sides[0][thread].digest != sides[1][thread].digest) agreed[thread] = 0;
    }
  }
  std::vector<Divergence> divergences;
  if (agreed.empty()) return divergences;
  for (const uint64_t stride : {Decisions::kStride, uint64_t{1}}) {
    for (auto& [thread, count] : agreed) {
      const std::vector<uint64_t>& digests = sides[0][thread].digests;
      count += stride * (std::ranges::mismatch(digests, sides[1][thread].digests).in1 - digests.begin());
      for (Search& side : sides) side.start_at(thread, count);
    }
    for (Search& side : sides) side.look();
  }
  for (const auto& [thread, count] : agreed)
    divergences.push_back({thread, "branch", count + 1, {sides[0][thread].first, sides[1][thread].first}});
  return divergences;
}

}  // namespace ptscript::report
