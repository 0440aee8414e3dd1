#include "report/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/output.h"
#include "report/lcov.h"
#include "report/lines.h"
#include "report/pass.h"
#include "report/sampled.h"

namespace ptscript::report {
namespace {

using Format = ProfileOptions::Format;

void print_text(const FlatProfile& profile) {
  const Cost total = profile.tally.total();
  const Measure& first = profile.measures.front();
  Lines out;
  for (const Measure& measure : profile.measures) out.add("# {} {}\n", measure.of(total), measure.name);
  out.add("#{:>6}", "share");
  for (const Measure& measure : profile.measures) out.add(" {:>14} {:>14}", measure.name, "inclusive");
  out.add("{}  file function\n", profile.counts_calls ? "      calls" : "");
  for (const FunctionId id : profile.order()) {
    const Tally::Row& row = profile.tally.rows()[id];
    out.add("{:6.2f}%", 100.0 * static_cast<double>(first.of(row.self)) /
                            static_cast<double>(std::max<uint64_t>(first.of(total), 1)));
    for (const Measure& measure : profile.measures)
      out.add(" {:14} {:14}", measure.of(row.self), measure.of(row.inclusive));
    if (profile.counts_calls) out.add(" {:10}", row.calls);
    out.add("  {} {}\n", profile.functions[id].name.file, profile.functions[id].name.function);
  }
  out.flush();
}

// valgrind's "Callgrind Format Specification". A name is spelled once, after its number in brackets, which
// also keeps a name that begins with a bracket from being taken for a number.
class CallgrindWriter {
 public:
  explicit CallgrindWriter(const FlatProfile& profile) : profile_(profile) {}

  void print() {
    out_.add("# callgrind format\nversion: 1\ncreator: ptscript\npositions: line\nevents:");
    for (const Measure& measure : profile_.measures) out_.add(" {}", measure.name);
    out_.add("\nsummary:");
    add_costs(profile_.tally.total());
    std::multimap<FunctionId, const Tally::Edge*> edges;
    for (const Tally::Edge& edge : profile_.tally.edges()) edges.emplace(edge.caller, &edge);
    for (const FunctionId id : profile_.order()) {
      out_.add("\n");
      const uint32_t line = add_place(id, "");
      out_.add("{}", line);
      add_costs(profile_.tally.rows()[id].self);
      for (auto [entry, end] = edges.equal_range(id); entry != end; ++entry) {
        const Tally::Edge& edge = *entry->second;
        const uint32_t target = add_place(edge.callee, "c");
        out_.add("calls={} {}\n{}", edge.calls, target, line);
        add_costs(edge.inclusive);
      }
    }
    out_.flush();
  }

 private:
  using Numbers = std::unordered_map<std::string, size_t>;

  void add_costs(const Cost& cost) {
    for (const Measure& measure : profile_.measures) out_.add(" {}", measure.of(cost));
    out_.add("\n");
  }

  void add_name(std::string_view prefix, std::string_view key, const std::string& name, Numbers& numbers) {
    const auto [entry, is_new] = numbers.try_emplace(name, numbers.size() + 1);
    out_.add("{}{}=({}){}{}\n", prefix, key, entry->second, is_new ? " " : "", is_new ? name : "");
  }

  // Returns the function's first line.
  uint32_t add_place(FunctionId id, std::string_view prefix) {
    const Function& function = profile_.functions[id];
    const auto [source, is_new] = sources_.try_emplace(id);
    if (is_new && function.image != nullptr && !profile_.functions.is(id, Functions::kNameless)) {
      if (const auto frames = function.image->source_at(function.offset); !frames.empty())
        source->second = frames.back().at;
    }
    add_name(prefix, "ob", function.name.file, objects_);
    add_name(prefix, "fl", source->second.file.empty() ? "???" : source_path(source->second), files_);
    add_name(prefix, "fn", profile_.functions.label(id), names_);
    return source->second.line;
  }

  const FlatProfile& profile_;
  Lines out_;
  Numbers objects_;
  Numbers files_;
  Numbers names_;
  std::unordered_map<FunctionId, binary::SourceLine> sources_;
};

void print_folded(const CallTree& tree, const Functions& functions, const Measure& measure) {
  std::vector<std::string> labels(functions.size());
  for (FunctionId id = 1; id < labels.size(); id++) {
    labels[id] = functions.label(id);
    std::ranges::replace(labels[id], ';', ':');
  }
  const std::vector<CallTree::Node>& nodes = tree.nodes();
  const std::vector<std::vector<uint32_t>> children = tree.children();
  Lines out;
  std::string path;
  // Each node that is left, with the length of its parent's path.
  for (std::vector<std::pair<uint32_t, size_t>> left = {{0, 0}}; !left.empty();) {
    const auto [node, length] = left.back();
    left.pop_back();
    path.resize(length);
    path += length == 0 ? "" : ";";
    path += labels[nodes[node].function];
    if (const uint64_t count = measure.of(nodes[node].self); count != 0) out.add("{} {}\n", path, count);
    for (size_t i = children[node].size(); i != 0; i--) left.emplace_back(children[node][i - 1], path.size());
  }
  out.flush();
}

// `feed` shows the calls to an observer, and returns the measures.
void print(const std::function<std::vector<Measure>(Observer&)>& feed, const Functions& functions,
           Format format, bool counts_calls) {
  CallTree tree;
  Tally tally;
  const std::vector<Measure> measures =
      feed(format == Format::kFolded ? static_cast<Observer&>(tree) : tally);
  if (tree.nodes().size() == 1 && tally.rows().empty()) fail("the selection matches no code that ran");
  const FlatProfile profile{functions, tally, measures, counts_calls};
  if (format == Format::kFolded) print_folded(tree, functions, measures.front());
  if (format == Format::kText) print_text(profile);
  if (format == Format::kJson) write_output(format_json(profile));
  if (format == Format::kCallgrind) CallgrindWriter(profile).print();
}

std::vector<Measure> measures_of(Pass& pass, const std::string& first) {
  std::vector<Measure> measures = {{"instructions", &Cost::instructions}};
  if (pass.timed())
    measures.push_back(
        {"nanoseconds", [&pass](const Cost& cost) { return pass.nanoseconds_in(cost.traced()); }});
  if (first == "time") {
    if (!pass.timed()) fail("the trace has no time; record it with tsc, and with -T beside --per-thread");
    std::swap(measures[0], measures[1]);
  } else if (first == "cycles") {
    if (!pass.config().has_cyc) fail("the trace has no cycles; record it with -e intel_pt/cyc/");
    pass.count_cycles();
    measures.insert(measures.begin(), {"cycles", &Cost::cycles});
  }
  return measures;
}

}  // namespace

std::vector<FunctionId> FlatProfile::order() const {
  std::vector<FunctionId> ids;
  std::vector<uint64_t> costs;
  for (const Tally::Row& row : tally.rows()) {
    if (row.ran) ids.push_back(costs.size());
    costs.push_back(measures.front().of(row.self));
  }
  std::ranges::sort(ids, [&](FunctionId one, FunctionId other) {
    return std::tie(costs[other], functions[one].name) < std::tie(costs[one], functions[other].name);
  });
  return ids;
}

void print_profile(const samples::Session& session, ProfileOptions options) {
  const std::string& count = options.count;
  const bool counts_trace = count.empty() || count == "instructions" || count == "time" || count == "cycles";
  if (!counts_trace || !session.recording().auxtrace_info()) {
    if (options.format > Format::kFolded)
      fail("callgrind and lcov need exact counts, which only Intel PT gives");
    SampledStacks stacks(session, options.scope, count);
    const auto feed = [&](Observer& observer) -> std::vector<Measure> {
      stacks.run(observer);
      return {{stacks.event_name(), &Cost::cycles}, {"samples", &Cost::instructions}};
    };
    return print(feed, stacks.functions(), options.format, false);
  }
  // genhtml wants every source file, and those of the system's libraries are seldom at hand.
  options.scope.own_code_only |= options.format == Format::kLcov && !options.all_code;
  Pass pass(session, options.scope);
  if (options.format == Format::kLcov) {
    print_lcov(pass);
  } else {
    const std::vector<Measure> measures = measures_of(pass, count);
    const auto feed = [&](Observer& observer) -> const std::vector<Measure>& {
      pass.run(observer);
      return measures;
    };
    print(feed, pass.functions(), options.format, true);
  }
  pass.note_gaps();
}

}  // namespace ptscript::report
