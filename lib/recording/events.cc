#include "recording/events.h"

#include <utility>

#include "recording/limits.h"

namespace ptscript::recording {

const Event* Events::find(uint64_t id) const {
  const auto found = index_of_id_.find(id);
  return found == index_of_id_.end() ? nullptr : &events_[found->second];
}

void Events::add(const Attr& attr, std::vector<uint64_t> ids) {
  const size_t index = events_.size();
  check_limit(index + 1, kMaxAttributes, "attributes");
  for (const uint64_t id : ids) index_of_id_[id] = index;
  events_.push_back({.index = index, .attr = attr, .ids = std::move(ids), .leader = index});
}

}  // namespace ptscript::recording
