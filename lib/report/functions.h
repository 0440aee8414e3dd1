#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "report/dense_index.h"
#include "report/names.h"
#include "report/scope.h"
#include "trace/flow.h"

namespace ptscript::report {

// 0 is no function.
using FunctionId = uint32_t;

// A function with its clones and cold parts, or all the code of a file that has no symbol.
struct Function {
  Name name;
  const binary::Image* image = nullptr;
  uint64_t offset = 0;  // of some code in it
};

// The functions that one pass over a trace has met.
class Functions {
 public:
  enum Trait : uint8_t {
    kSelected = 1 << 0,
    kChosen = 1 << 1,    // the scope's subject
    kGlue = 1 << 2,      // a PLT stub or a thunk, which only passes a call on
    kBinder = 1 << 3,    // the PLT's header, which leads to the loader
    kResolver = 1 << 4,  // of an IFUNC
    kNameless = 1 << 5,
    kHasProbes = 1 << 6,
  };
  // All that a step needs to know, kept close together.
  struct Facts {
    uint8_t traits = 0;
    FunctionId import = 0;  // what a PLT stub leads to
  };

  explicit Functions(const Scope& scope) : scope_(scope), functions_(1), facts_(1) {}

  size_t size() const { return functions_.size(); }
  const Function& operator[](FunctionId id) const { return functions_[id]; }
  Facts facts(FunctionId id) const { return facts_[id]; }
  bool is(FunctionId id, unsigned any) const { return (facts_[id].traits & any) != 0; }
  // Its name, and for code without one its file's too.
  std::string label(FunctionId id) const;
  // A hint, if the subject is nearly the name of a function.
  std::string suggest(std::string_view wanted) const;

  FunctionId of(const code::Site& site) {
    const FunctionId known = site.function.load(std::memory_order_relaxed);
    return known != 0 ? known : look_up(site);
  }
  FunctionId of(const binary::Image* image, const binary::Symbol* symbol, uint64_t offset);
  // The name by which a branch that goes through no PLT stub calls its target. It does not depend on the
  // target's debug file, nor on which variant of it the processor gets.
  FunctionId import_of(const trace::Step& step);
  FunctionId import_named(std::string name);

 private:
  FunctionId look_up(const code::Site& site);
  FunctionId add(Function function, Facts facts);
  bool selects_file(const Function& function) const;
  bool selects(const Function& function, const binary::Symbol* symbol) const;
  std::string import_name(const trace::Step& step);

  const Scope& scope_;
  std::vector<Function> functions_;
  std::vector<Facts> facts_;
  std::map<Name, FunctionId> by_name_;
  std::unordered_map<const void*, FunctionId> by_symbol_;  // or by image
  std::unordered_map<const binary::Image*, Namer> namers_;
  DenseIndex branch_index_;
  std::vector<FunctionId> branch_imports_;
};

}  // namespace ptscript::report
