// Where symbols overlap, perf has no rule. It keeps them in a red-black tree ordered by start, and
// takes the first one on the way down from the root that holds the address. Which that is depends on
// the shape of the tree, and so on every insertion and removal that came before. To print what perf
// prints, this builds the same tree. Few addresses lie in two symbols, so few runs need it.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "binary/symbol.h"

namespace ptscript::binary {

class SymbolTree {
 public:
  // In the order of loading. A null stands for the point at which aliases are dropped.
  explicit SymbolTree(const std::vector<const Symbol*>& history);
  SymbolTree(SymbolTree&&) noexcept;
  ~SymbolTree();

  const Symbol* find(uint64_t offset) const;

 private:
  struct Nodes;
  std::unique_ptr<Nodes> nodes_;
};

}  // namespace ptscript::binary
