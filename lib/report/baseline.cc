#include "report/baseline.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/messages.h"
#include "base/words.h"
#include "report/call_list.h"
#include "report/sequences.h"
#include "samples/losses.h"
#include "samples/merger.h"

namespace ptscript::report {
namespace {

using trace::ErrorCode;

void refuse_gaps(const Pass& pass, const recording::Recording& recording) {
  std::vector<std::string> causes;
  const bool has_lost_data = pass.gaps().contains(ErrorCode::kLostData);
  for (const auto& [error, count] : samples::without_sequels(pass.gaps())) {
    // A loss may tear a packet in two.
    if (error == ErrorCode::kBadPacket && has_lost_data) continue;
    causes.push_back(
        fmt::format("{} ({}): {}", samples::message_of(error), count, samples::remedy_for(error)));
  }
  if (!recording.is_whole()) causes.emplace_back("The file is damaged: let perf record finish");
  if (!causes.empty())
    fail("{} has gaps. {}. --allow-gaps accepts them", recording.path(), fmt::join(causes, ". "));
}

// A snapshot begins and ends anywhere, so only a call that it holds whole counts the same each time.
void keep_whole_calls(const samples::Session& session, Scope& scope) {
  if (!scope.under) {
    fail("{} holds only snapshots; count the whole calls of a function with --under, or record without -S",
         session.recording().path());
  }
  Pass pass(session, scope);
  std::vector<uint64_t> whole;
  for (const Call& call : list_calls(pass)) {
    if (!call.cut) whole.push_back(call.ordinal);
  }
  if (whole.empty()) fail("{} holds no whole call of '{}'", session.recording().path(), scope.under->text);
  scope.admits = [whole = std::move(whole)](uint64_t ordinal) {
    return std::ranges::binary_search(whole, ordinal);
  };
}

// Options may name folders.
std::string without_paths(std::string_view producer) {
  std::vector<std::string_view> words = split(producer, " ");
  std::erase_if(words, [](std::string_view word) { return word.contains('/'); });
  return fmt::format("{}", fmt::join(words, " "));
}

void add_rows(Baseline& baseline, const Tally& tally, const Functions& functions) {
  std::set<const binary::Image*> images;
  for (FunctionId id = 0; id < tally.rows().size(); id++) {
    const Tally::Row& row = tally.rows()[id];
    const Function& function = functions[id];
    if (!row.ran || (function.name.file == kImported && row.inclusive.instructions == 0)) continue;
    baseline.rows[function.name] = {row.self.instructions, row.inclusive.instructions, row.calls};
    if (is_own_code(function.image)) images.insert(function.image);
    if (functions.is(id, Functions::kNameless))
      note("{} has code without symbols, which is counted as one function", function.name.file);
  }
  for (const Tally::Edge& edge : tally.edges())
    baseline.rows[functions[edge.caller].name].callees[functions[edge.callee].name] = edge.calls;
  for (const binary::Image* image : images) {
    for (const std::string& producer : image->producers()) {
      if (std::string text = without_paths(producer); !text.empty())
        baseline.compilers[file_key(image)].insert(std::move(text));
    }
  }
  baseline.total = tally.total().instructions;
}

// What one side lacks counts as zero there.
template <class Value, class Merge>
void merge_maps(std::map<Name, Value>& into, const std::map<Name, Value>& other, const Merge& merge) {
  for (const auto& [name, value] : other) into.try_emplace(name);
  for (auto& [name, value] : into) {
    const auto found = other.find(name);
    merge(value, found != other.end() ? found->second : Value());
  }
}

void note_variation(const Baseline& baseline) {
  for (const auto& [name, row] : baseline.rows) {
    std::vector<std::string> counts;
    const auto list = [&](const Range& range, std::string_view what, std::string_view callee = "") {
      if (range.varies()) counts.push_back(fmt::format("{} {}{}", range.text(), what, callee));
    };
    list(row.self, "instructions");
    list(row.inclusive, "inclusive");
    list(row.calls, "calls");
    for (const auto& [callee, calls] : row.callees) list(calls, "calls of ", callee.function);
    if (!counts.empty()) note("{} in {} varies: {}", name.function, name.file, fmt::join(counts, ", "));
  }
  for (const auto& [name, sequence] : baseline.threads) {
    if (!sequence) note("the calls of thread {} vary", name);
  }
}

}  // namespace

std::string Range::text() const {
  return varies() ? fmt::format("{}..{}", least, most) : std::to_string(least);
}

Scope Recipe::scope() const {
  Scope scope{.own_code_only = !all_code, .steady = true};
  scope.selection.set_names(files, symbols, comms);
  if (!under.empty()) scope.under.emplace(under);
  return scope;
}

bool Recipe::selects_as(const Recipe& other) const {
  return all_code == other.all_code && files.names() == other.files.names() &&
         symbols.names() == other.symbols.names() && comms.names() == other.comms.names() &&
         under == other.under;
}

void Baseline::merge(const Baseline& other) {
  has_gaps |= other.has_gaps;
  is_partial |= other.is_partial;
  total.widen(other.total);
  for (const auto& [file, names] : other.compilers) compilers[file].insert(names.begin(), names.end());
  merge_maps(rows, other.rows, [](Row& row, const Row& more) {
    row.self.widen(more.self);
    row.inclusive.widen(more.inclusive);
    row.calls.widen(more.calls);
    merge_maps(row.callees, more.callees, [](Range& calls, const Range& others) { calls.widen(others); });
  });
  for (const auto& [name, sequence] : other.threads) threads.try_emplace(name);
  for (auto& [name, sequence] : threads) {
    const auto found = other.threads.find(name);
    if (found == other.threads.end() || found->second != sequence) sequence.reset();
  }
}

Baseline take_baseline(const samples::Session& session, const Recipe& recipe) {
  Scope scope = recipe.scope();
  Pass pass(session, scope);
  const bool is_snapshot = pass.config().snapshot || pass.config().in_samples;
  if (is_snapshot) keep_whole_calls(session, scope);

  Tally counts;
  Sequences sequences;
  Tally& tally = recipe.sequences ? sequences : counts;
  // Of a snapshot only whole calls count, so only damage to the file matters.
  const auto has_gaps = [&] {
    return !session.recording().is_whole() || (!is_snapshot && !pass.gaps().empty());
  };
  const auto check_gaps = [&] {
    if (!recipe.accepts_gaps && has_gaps()) refuse_gaps(pass, session.recording());
  };
  try {
    pass.run(tally);
  } catch (const Error&) {
    check_gaps();  // the likelier cause of a function that never ran
    throw;
  }
  check_gaps();

  Baseline baseline{.recipe = recipe, .has_gaps = has_gaps(), .is_partial = !session.recording().is_whole()};
  add_rows(baseline, tally, pass.functions());
  if (baseline.total.most == 0)
    fail("the selection matches no code that ran in {}", session.recording().path());
  if (recipe.sequences) baseline.threads = sequences.by_thread(pass.functions());
  return baseline;
}

Baseline take_baseline(samples::InputOptions input, std::span<const std::string> paths,
                       const Recipe& recipe) {
  std::optional<Baseline> all;
  for (const std::string& path : paths) {
    input.path = path;
    Baseline one = take_baseline(samples::Session(input), recipe);
    if (all) all->merge(one);
    if (!all) all = std::move(one);
  }
  note_variation(all.value());
  return std::move(*all);
}

}  // namespace ptscript::report
