// All the JSON that is built as a document, in one file, since the library is slow to compile.
#include "report/json.h"

#include <nlohmann/json.hpp>

#include "report/diff.h"
#include "report/profile.h"

namespace ptscript::report {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const Range& range) { return {{"least", range.least}, {"most", range.most}}; }

Json json_of(const Change& change) {
  return {{"old", json_of(change.before)}, {"new", json_of(change.after)}, {"change", change.amount()}};
}

Json json_of(const Name& name) { return {{"file", name.file}, {"function", name.function}}; }

Json json_of(const FunctionChange& change) {
  Json json = json_of(change.name);
  json["status"] = change.status;
  json["self"] = json_of(change.self);
  json["inclusive"] = json_of(change.inclusive);
  json["calls"] = json_of(change.calls);
  json["over_threshold"] = change.fails;
  if (const auto& edge = change.edge)
    json["edge"] = {{"caller", json_of(edge->caller)},
                    {"callee", json_of(edge->callee)},
                    {"calls", json_of(edge->calls)}};
  if (const auto& line = change.line)
    json["line"] = {
        {"function", line->function}, {"file", line->file}, {"line", line->line}, {"change", line->amount}};
  return json;
}

Json json_of(const Divergence::Side& side) { return {{"what", side.what}, {"stack", side.stack}}; }

Json json_of(const Cost& cost, const std::vector<Measure>& measures) {
  Json json = Json::object();
  for (const Measure& measure : measures) json[measure.name] = measure.of(cost);
  return json;
}

}  // namespace

std::string json_string(std::string_view text) { return dump(text, -1); }

std::string format_json(const Difference& difference) {
  Json functions = Json::array();
  for (const FunctionChange& change : difference.functions) functions.push_back(json_of(change));
  Json divergences = Json::array();
  for (const Divergence& one : difference.divergences) {
    divergences.push_back({{"thread", one.thread},
                           {one.unit, one.index},
                           {"old", json_of(one.sides[0])},
                           {"new", json_of(one.sides[1])}});
  }
  const Json json = {{"pass", !difference.fails},
                     {"total", json_of(difference.total)},
                     {"notes", difference.notes},
                     {"functions", functions},
                     {"divergences", divergences}};
  return dump(json, 2) + "\n";
}

std::string format_json(const FlatProfile& profile) {
  Json functions = Json::array();
  for (const FunctionId id : profile.order()) {
    const Tally::Row& row = profile.tally.rows()[id];
    Json json = json_of(profile.functions[id].name);
    if (profile.counts_calls) json["calls"] = row.calls;
    json["self"] = json_of(row.self, profile.measures);
    json["inclusive"] = json_of(row.inclusive, profile.measures);
    functions.push_back(std::move(json));
  }
  Json edges = Json::array();
  for (const Tally::Edge& edge : profile.tally.edges()) {
    Json json = {{"caller", json_of(profile.functions[edge.caller].name)},
                 {"callee", json_of(profile.functions[edge.callee].name)}};
    if (profile.counts_calls) json["calls"] = edge.calls;
    json["inclusive"] = json_of(edge.inclusive, profile.measures);
    edges.push_back(std::move(json));
  }
  const Json json = {{"total", json_of(profile.tally.total(), profile.measures)},
                     {"functions", functions},
                     {"edges", edges}};
  return dump(json, 2) + "\n";
}

}  // namespace ptscript::report
