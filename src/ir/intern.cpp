#include "ir/intern.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

namespace ingot::ir {
namespace {

// Operands are ordered by hash, so it must be the same on every machine: std::hash is not.
void mix(size_t& hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
  hash ^= hash >> 29;
}

size_t hash_of(const ExprNode& node) {
  size_t hash = 1;
  mix(hash, static_cast<uint64_t>(node.op) | static_cast<uint64_t>(node.type.dtype) << 8 |
                static_cast<uint64_t>(node.type.lanes) << 16);
  mix(hash, node.attribute);
  for (const Expr& arg : node.args) mix(hash, arg.hash());
  for (const char letter : node.name) mix(hash, static_cast<unsigned char>(letter));
  if (node.op == Op::Var) {
    mix(hash, node.bounds.min);
    mix(hash, node.bounds.max);
  }
  if (node.extent.defined()) mix(hash, node.extent.hash());
  return hash;
}

bool same_structure(const ExprNode& a, const ExprNode& b) {
  return a.op == b.op && a.type == b.type && a.attribute == b.attribute && a.args == b.args &&
         a.name == b.name && a.extent == b.extent && (a.op != Op::Var || a.bounds == b.bounds);
}

/// Holds no node alive: each leaves the table with its last user.
class Table {
 public:
  std::shared_ptr<const ExprNode> find_or_add(ExprNode node) {
    const std::scoped_lock lock(mutex_);
    for (auto [entry, end] = entries_.equal_range(node.hash); entry != end; ++entry) {
      if (!same_structure(*entry->second.node, node)) continue;
      if (auto alive = entry->second.owner.lock()) return alive;
    }
    if (node.op != Op::Var) node.bounds = infer_bounds(node);
    node.reads_memory =
        node.op == Op::Read || node.op == Op::Load || std::ranges::any_of(node.args, &Expr::reads_memory);
    std::shared_ptr<const ExprNode> added(new ExprNode(std::move(node)), [this](const ExprNode* dead) {
      remove(dead);
      delete dead;
    });
    entries_.emplace(added->hash, Entry{added.get(), added});
    return added;
  }

 private:
  struct Entry {
    const ExprNode* node;
    std::weak_ptr<const ExprNode> owner;
  };

  void remove(const ExprNode* node) {
    const std::scoped_lock lock(mutex_);
    auto entry = entries_.equal_range(node->hash).first;
    while (entry->second.node != node) ++entry;
    entries_.erase(entry);
  }

  std::mutex mutex_;
  std::unordered_multimap<size_t, Entry> entries_;
};

}  // namespace

Expr intern(ExprNode node) {
  static Table& table = *new Table;  // never destroyed: static Exprs may outlive any other static
  node.hash = hash_of(node);
  return Expr(table.find_or_add(std::move(node)));
}

Expr intern(Op op, Type type, std::vector<Expr> args, int64_t attribute) {
  ExprNode node;
  node.op = op;
  node.type = type;
  node.args = std::move(args);
  node.attribute = attribute;
  return intern(std::move(node));
}

}  // namespace ingot::ir
