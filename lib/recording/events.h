#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "recording/attr.h"

namespace ptscript::recording {

// One event that was recorded: perf's evsel. The kernel gave it an id on each CPU or thread.
struct Event {
  size_t index = 0;  // in Events
  Attr attr;
  std::vector<uint64_t> ids;
  std::string name;   // as perf script shows it; not yet `printable`
  size_t leader = 0;  // the index of its group's leader; its own if it is in no group

  // Whether it is perf record --off-cpu's: a BPF program writes its samples, with the truth in their raw
  // data.
  bool is_off_cpu() const {
    return attr.config == software_event::kBpfOutput && attr.type == event_type::kSoftware &&
           attr.samples(sample_type::kRaw) && name == "offcpu-time";
  }
};

// The recording's events, in the order of the file. An Event never moves.
class Events {
 public:
  size_t size() const { return events_.size(); }
  bool empty() const { return events_.empty(); }
  auto begin() const { return events_.begin(); }
  auto end() const { return events_.end(); }
  const Event& operator[](size_t index) const { return events_[index]; }
  Event& operator[](size_t index) { return events_[index]; }

  // The event that has this id, or null.
  const Event* find(uint64_t id) const;

  void add(const Attr& attr, std::vector<uint64_t> ids);

 private:
  std::deque<Event> events_;
  std::unordered_map<uint64_t, size_t> index_of_id_;
};

}  // namespace ptscript::recording
