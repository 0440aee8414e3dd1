#include "binary/symbol_tree.h"

#include <boost/intrusive/set.hpp>

#include "binary/aliases.h"

namespace ptscript::binary {
namespace {

struct Node : boost::intrusive::set_base_hook<> {
  const Symbol* symbol = nullptr;
  bool operator<(const Node& other) const { return symbol->start < other.symbol->start; }
};
using Tree = boost::intrusive::multiset<Node>;

void drop_aliases(Tree& tree) {
  for (auto kept = tree.begin(); kept != tree.end();) {
    const auto next = std::next(kept);
    if (next == tree.end() || next->symbol->start != kept->symbol->start) {
      kept = next;
    } else if (next->symbol != kept->symbol && displaces(*next->symbol, *kept->symbol)) {
      kept = tree.erase(kept);
    } else {
      tree.erase(next);
    }
  }
}

}  // namespace

struct SymbolTree::Nodes {
  std::vector<Node> storage;
  Tree tree;
};

SymbolTree::SymbolTree(const std::vector<const Symbol*>& history) : nodes_(std::make_unique<Nodes>()) {
  nodes_->storage.reserve(history.size());
  for (const Symbol* symbol : history) {
    if (symbol == nullptr) {
      drop_aliases(nodes_->tree);
    } else {
      Node& node = nodes_->storage.emplace_back();
      node.symbol = symbol;
      nodes_->tree.insert(node);
    }
  }
}

SymbolTree::SymbolTree(SymbolTree&&) noexcept = default;
SymbolTree::~SymbolTree() = default;

const Symbol* SymbolTree::find(uint64_t offset) const {
  if (nodes_->tree.empty()) return nullptr;
  for (auto node = nodes_->tree.croot(); node.pointed_node() != nullptr;) {
    const Symbol& symbol = *node->symbol;
    if (symbol.holds(offset)) return &symbol;
    offset < symbol.start ? node.go_left() : node.go_right();
  }
  return nullptr;
}

}  // namespace ptscript::binary
