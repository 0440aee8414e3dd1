#include "machine/machine.h"

#include <algorithm>

namespace ptscript::machine {

size_t ThreadView::read(uint64_t address, std::span<uint8_t> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const uint64_t at = address + done;
    const Region* region = find(at);
    if (region == nullptr) break;
    const auto part = into.subspan(done, std::min<uint64_t>(into.size() - done, region->end - at));
    if (region->patch != nullptr) {
      std::copy_n(region->patch + (at - region->start), part.size(), part.begin());
    } else if (const size_t count = region->image->read(at - region->bias, part); count < part.size()) {
      return done + count;
    }
    done += part.size();
  }
  return done;
}

ThreadView Machine::view(int32_t pid, int32_t tid, Moment moment) const {
  const auto at = [&](const auto& histories, int32_t id) {
    const auto found = histories.find(id);
    return found != histories.end() ? found->second.at(moment) : nullptr;
  };
  ThreadView view{.thread = at(by_tid_, tid), .pid = pid, .tid = tid, .kernel = kernel_.at(moment)};
  if (view.thread != nullptr) {
    view.comm = view.thread->comm.at(moment);
    if (view.thread->pid != -1) view.pid = view.thread->pid;
  }
  const Process* process = view.thread != nullptr ? view.thread->process : nullptr;
  if (process == nullptr) process = at(by_pid_, view.pid);
  if (process != nullptr) view.user = process->space.at(moment);
  return view;
}

std::string_view Machine::cgroup(uint64_t id) const {
  const auto found = cgroups_.find(id);
  return found != cgroups_.end() ? found->second : std::string_view();
}

std::span<const Arrival> Machine::arrivals(int32_t cpu) const {
  const auto found = arrivals_.find(cpu);
  if (found == arrivals_.end()) return {};
  return found->second;
}

}  // namespace ptscript::machine
