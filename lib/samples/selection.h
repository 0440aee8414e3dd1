#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "samples/sample.h"
#include "trace/trace.h"

namespace ptscript::samples {

// Names from the command line. "file://PATH" stands for the lines of that file.
class NameList {
 public:
  void add(std::string_view list);
  void add_one(std::string name) { names_.insert(std::move(name)); }
  bool empty() const { return names_.empty(); }
  bool contains(std::string_view name) const { return names_.contains(name); }
  // Whether the list lets `name` through, as an empty one does.
  bool allows(std::string_view name) const { return empty() || contains(name); }
  const std::set<std::string, std::less<>>& names() const { return names_; }

 private:
  std::set<std::string, std::less<>> names_;
};

// Which samples to print, as far as each can be judged by itself. Thread-safe once it is set up.
class Selection {
 public:
  // Each throws an Error for a list that it cannot read.
  void add_cpus(std::string_view list);
  void add_comms(std::string_view list) { comms_.add(list); }
  void add_pids(std::string_view list) { add_ids(pids_, list, "--pid"); }
  void add_tids(std::string_view list) { add_ids(tids_, list, "--tid"); }
  void add_dsos(std::string_view list) { dsos_.add(list); }
  void add_symbols(std::string_view list);
  void set_names(const NameList& dsos, const NameList& symbols, const NameList& comms) {
    std::tie(dsos_, symbols_, comms_) = std::tie(dsos, symbols, comms);
  }
  void set_address_range(uint64_t size) { address_range_ = size; }

  const NameList& dsos() const { return dsos_; }
  const NameList& symbols() const { return symbols_; }

  bool judges_cpus() const { return !cpus_.empty(); }
  bool judges_contexts() const {
    return judges_cpus() || !pids_.empty() || !tids_.empty() || !comms_.empty();
  }
  bool allows_cpu(int32_t cpu) const;
  bool allows_thread(const machine::ThreadView& thread) const;
  bool allows(const trace::Context& context) const {
    return allows_cpu(context.cpu) && allows_thread(context.thread);
  }

  bool judges_places() const { return !dsos_.empty() || !symbols_.empty(); }
  bool allows(const code::Site& site, uint64_t ip) const {
    const uint8_t verdict = site.selected.load(std::memory_order_relaxed);
    return verdict == kUnknown ? judge(site, ip) : verdict == kYes;
  }
  // Whether it may allow the site, at one address or another.
  bool may_allow(const code::Site& site) const { return allows(site, 0) || !is_known_to_refuse(site); }
  static bool is_known_to_refuse(const code::Site& site) {
    return site.selected.load(std::memory_order_relaxed) == kNo;
  }

 private:
  enum : uint8_t { kUnknown, kNo, kYes };

  static void add_ids(std::set<int32_t>& ids, std::string_view list, std::string_view option);
  bool judge(const code::Site& site, uint64_t ip) const;

  std::vector<std::pair<uint64_t, uint64_t>> cpus_;
  NameList comms_;
  NameList dsos_;
  NameList symbols_;
  std::set<int32_t> pids_;
  std::set<int32_t> tids_;
  std::set<uint64_t> addresses_;
  uint64_t address_range_ = 0;
};

// The thread's name as it is printed.
std::string comm_of(const machine::ThreadView& thread);

}  // namespace ptscript::samples
