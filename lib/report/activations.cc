// A tail call makes no frame, yet its caller is not done until it returns, and the same source gives a real
// call at another level of optimization. So the callee is nested in the caller, at the same depth of the
// stack. A jump to a function that is already in that chain unwinds the chain, so a threaded interpreter
// builds no staircase. PLT stubs, thunks and the loader's lazy binding are glue: they give way to the
// function that they reach, and lend it the name that was called.
#include "report/activations.h"

#include "base/error.h"

namespace ptscript::report {
namespace {

namespace flag = code::flag;
using calls::Move;
using trace::Step;

// A tail call from the last function of a chain this long replaces it.
constexpr size_t kLongestChain = 16;

// GCC moves the bulk of a function to NAME.part.N, and may call that from what is left.
bool enters_own_part(const Step& step) {
  const binary::Symbol* target = step.to->symbol();
  return target != nullptr && target != step.from->symbol() &&
         std::string_view(target->raw_name).contains(".part.");
}

}  // namespace

void Activations::settle() {
  counted_ = allowed_ && (open_calls_ != 0 || in_region_ || !stage_.scope.under) ? Activation::kSelected : 0;
}

void Activations::end_rare(uint32_t traits, bool cut) {
  stack_.back().traits |= traits & (Activation::kHadGap | Activation::kOlder);
  if ((traits & Activation::kShown) != 0)
    stage_.observer.on_leave(*this, cut || (traits & (Activation::kFound | Activation::kHadGap)) != 0);
  open_calls_ -= (traits & Activation::kOpens) != 0 ? 1 : 0;
  settle();
}

// Returns it with its traits.
Activations::Activation Activations::begin_rare(Activation activation, Entry entry, const Step* step) {
  Functions& functions = stage_.functions;
  const Functions::Facts facts = functions.facts(activation.function);
  const bool steady = stage_.scope.steady;
  if (entry == Entry::kFound) activation.traits |= Activation::kFound;
  if ((facts.traits & Functions::kBinder) != 0) activation.traits |= Activation::kBinder;
  // A stub that is not traced is all that will be seen of its function.
  const bool is_last = step != nullptr && (step->flags & flag::kTraceEnd) != 0;
  if ((facts.traits & Functions::kGlue) != 0) {
    if (!is_last) activation.traits |= Activation::kGlue;
    if (activation.import == 0) activation.import = facts.import;
  }
  if (steady && (activation.is(Activation::kGlue) || (facts.traits & Functions::kResolver) != 0))
    activation.traits |= Activation::kMuted;
  if (activation.is(Activation::kMuted)) return activation;

  const bool selected =
      (facts.traits & Functions::kSelected) != 0 && !(steady && (facts.traits & Functions::kGlue) != 0);
  if (selected) activation.traits |= Activation::kSelected;
  FunctionId shown = selected ? activation.function : 0;
  if (!activation.is(Activation::kGlue)) {
    const bool leaves_selection =
        !selected && entry == Entry::kCalled && step != nullptr && stack_.back().is(Activation::kSelected);
    if (leaves_selection) shown = activation.import != 0 ? activation.import : functions.import_of(*step);
    const bool chosen =
        ((facts.traits | functions.facts(activation.import).traits) & Functions::kChosen) != 0;
    if (chosen && stage_.scope.takes(++stage_.ordinals) && allowed_) {
      activation.traits |= Activation::kOpens | Activation::kShown;
      open_calls_++;
      settle();
      if (shown == 0)
        shown = functions.import_named(
            functions.label(activation.import != 0 ? activation.import : activation.function));
      stage_.observer.on_enter(*this, shown, entry, stage_.ordinals);
      return activation;
    }
  }
  if (shown == 0 || !is_open()) return activation;
  activation.traits |= Activation::kShown;
  stage_.observer.on_enter(*this, shown, entry, 0);
  return activation;
}

void Activations::call_rare(const Step& step, uint32_t depth) {
  const FunctionId caller = current();
  if (stack_.back().depth >= depth) {
    if (stack_.back().depth + 1 >= calls::kMaxDepth)
      fail("a call stack is more than {} frames deep", calls::kMaxDepth);
    pop_above(depth - 1, true);
  }
  const FunctionId callee = stage_.functions.of(*step.to);
  if ((step.flags & (flag::kAsync | flag::kSyscall | flag::kInterrupt)) != 0) {
    const bool interrupts = (step.flags & flag::kAsync) != 0;
    const uint32_t traits = interrupts && stage_.scope.steady ? Activation::kMuted : 0;
    push({callee, depth, 0, traits}, interrupts ? Entry::kInterrupt : Entry::kCalled, nullptr);
  } else if (callee == caller && !empty() && enters_own_part(step)) {
    const uint32_t traits = stack_.back().traits & (Activation::kSelected | Activation::kMuted);
    stack_.push_back({callee, depth, 0, traits});
  } else {
    push({callee, depth}, Entry::kCalled, &step);
  }
}

void Activations::allow(bool allowed) {
  allowed_ = allowed;
  settle();
}

void Activations::follow_rare(const Step& step, Move move, uint32_t depth) {
  if (move == Move::kJump && step.from_ip != 0 && step.to_ip != 0) return jump(step, depth);
  if (move == Move::kSignal) {
    pop_above(depth - 1, false);
    return push({stage_.functions.of(*step.to), depth}, Entry::kInterrupt, nullptr);
  }
  if (move == Move::kExec) cut_all();
  if (move == Move::kExec || move == Move::kCallback) return call_back(step, depth);
  if (move == Move::kEscape) escape(depth);
  come_back(step, depth);
}

// Every call through a PLT stub comes here.
[[gnu::flatten]] void Activations::jump(const Step& step, uint32_t depth) {
  pop_above(depth, true);
  Activation next{stage_.functions.of(*step.to), depth};
  if (current() == next.function) return;
  const bool at_start = calls::TargetRole::of(*step.to) == calls::TargetRole::kFunctionStart;
  if (stack_.back().is(Activation::kGlue)) {
    const Activation glue = stack_.back();
    next.import = glue.import;
    next.traits = glue.traits & Activation::kCallback;
    if (glue.is(Activation::kBinder)) next.traits |= Activation::kGlue;
    pop(false);
  }
  if (resume(next.function, depth)) {
    if (!at_start && next.import == 0) return;
    next.traits |= stack_.back().traits & Activation::kCallback;
    pop(false);
  }
  if (stack_.size() - base_of(depth) >= kLongestChain) pop(false);
  push(next, Entry::kCalled, &step);
}

void Activations::call_back(const Step& step, uint32_t depth) {
  // The last one must have left by a tail call, whose return was not traced.
  for (size_t i = base_of(depth); i < stack_.size(); i++) {
    if (!stack_[i].is(Activation::kCallback)) continue;
    while (stack_.size() > i) pop(true);
  }
  push({stage_.functions.of(*step.to), depth, 0, Activation::kCallback}, Entry::kCalled, nullptr);
}

// Whatever ran in the innermost frame is over, as far back as a callback.
void Activations::escape(uint32_t depth) {
  const size_t before = stack_.size();
  pop_above(depth, false);
  if (stack_.size() < before && depth != 0) return;
  for (bool done = false; !done && !empty() && stack_.back().depth == depth;) {
    done = stack_.back().is(Activation::kCallback);
    pop(false);
  }
}

void Activations::find(const code::Site& site, size_t depth) {
  pop_above(depth, true);
  const FunctionId function = stage_.functions.of(site);
  if (!resume(function, depth)) {
    if (stack_.size() - base_of(depth) >= kLongestChain) pop(true);
    push({function, static_cast<uint32_t>(depth)}, Entry::kFound, nullptr);
  }
}

// If `function` is in the chain at `depth`, ends all that it led to.
bool Activations::resume(FunctionId function, uint32_t depth) {
  for (size_t size = stack_.size(); size != 1 && stack_[size - 1].depth == depth; size--) {
    if (stack_[size - 1].function != function) continue;
    while (stack_.size() > size) pop(false);
    return true;
  }
  return false;
}

size_t Activations::base_of(uint32_t depth) const {
  size_t base = stack_.size();
  while (base != 1 && stack_[base - 1].depth >= depth) base--;
  return base;
}

void Activations::cut_all() {
  end_region(true);
  while (!empty()) pop(true);
}

// A region that begins again before it has ended is cut.
void Activations::begin_region() {
  end_region(true);
  if (!stage_.scope.takes(++stage_.ordinals) || !allowed_) return;
  in_region_ = true;
  stack_.back().traits |= Activation::kOlder;
  region_is_cut_ = false;
  stage_.observer.on_enter(*this, stage_.functions.import_named(stage_.scope.under->text), Entry::kCalled,
                           stage_.ordinals);
  settle();
}

// The calls that began in the region go on, unseen. They are the innermost.
void Activations::end_region(bool cut) {
  if (!in_region_) return;
  for (size_t i = stack_.size(); !stack_[i - 1].is(Activation::kOlder); i--) {
    if (!stack_[i - 1].is(Activation::kShown)) continue;
    stack_[i - 1].traits &= ~Activation::kShown;
    stage_.observer.on_leave(*this, true);
  }
  stage_.observer.on_leave(*this, cut || region_is_cut_);
  in_region_ = false;
  settle();
}

}  // namespace ptscript::report
