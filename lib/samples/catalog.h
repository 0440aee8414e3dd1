#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "binary/library.h"
#include "samples/itrace.h"
#include "samples/sample.h"
#include "trace/trace.h"

namespace ptscript::samples {

// Every source of samples in one run: the recorded events, then those that --itrace and --usdt ask for.
class Catalog {
 public:
  // `trace` is null if there is none to decode. `probes` is a shell pattern for "PROVIDER:NAME".
  Catalog(const recording::Recording& recording, const trace::Config* trace, const Itrace& itrace,
          const binary::Library& library, const std::optional<std::string>& probes);

  const std::deque<Source>& sources() const { return sources_; }
  size_t recorded_count() const { return recorded_count_; }
  const Source& of(const recording::Event& event) const { return sources_[event.index]; }
  // Null if it was not asked for.
  const Source* of(Kind kind) const { return by_kind_[static_cast<size_t>(kind)]; }

  bool has_probes() const { return !probes_.empty(); }
  // The first probe from `site` on, if it lies within `size` bytes.
  const Source* probe_within(const code::Site& site, uint64_t size) const;

 private:
  Source& add(Kind kind, std::string_view name, const recording::Attr& attr);
  void add_synthesized(const recording::Recording& recording, const trace::Config& trace,
                       const Itrace& itrace);
  void add_probes(const recording::Attr& attr, const binary::Library& library, const std::string& pattern);

  std::deque<Source> sources_;
  size_t recorded_count_ = 0;
  std::array<const Source*, static_cast<size_t>(Kind::kProbe)> by_kind_{};
  std::map<std::pair<const binary::Image*, uint64_t>, const Source*> probes_;
};

}  // namespace ptscript::samples
