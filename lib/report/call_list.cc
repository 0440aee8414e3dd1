#include "report/call_list.h"

namespace ptscript::report {
namespace {

class Lister final : public Observer {
 public:
  explicit Lister(std::vector<Call>& calls) : calls_(calls) {}

 private:
  static constexpr size_t kOther = ~size_t{0};

  void on_enter(const Thread& thread, FunctionId /*function*/, Entry /*entry*/, uint64_t ordinal) override {
    open_[thread].push_back(ordinal != 0 ? calls_.size() : kOther);
    if (ordinal != 0) calls_.push_back({ordinal, thread.now.time, thread.now, thread.view.tid});
  }

  void on_leave(const Thread& thread, bool cut) override {
    std::vector<size_t>& open = open_[thread];
    if (open.back() != kOther) {
      Call& call = calls_[open.back()];
      call.cost = thread.now - call.cost;
      call.cut = cut;
    }
    open.pop_back();
  }

  std::vector<Call>& calls_;
  PerThread<std::vector<size_t>> open_;
};

}  // namespace

std::vector<Call> list_calls(Pass& pass) {
  std::vector<Call> calls;
  Lister lister(calls);
  pass.run(lister);
  return calls;
}

}  // namespace ptscript::report
