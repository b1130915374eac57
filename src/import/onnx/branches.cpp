// If. A condition that is known, or that the path here decides, picks its branch at once, and so does a
// branch that cannot be typed: taking it becomes a run-time error.
//
// Rank is static. Where the branches differ in rank, as PyTorch's `squeeze` makes them, the nodes that follow
// are imported once inside each (a fork). A trial run finds the first node after which the two sides agree
// again, so that forks in a row cost their sum and not their product.
#include <algorithm>
#include <utility>

#include "import/onnx/importer.h"
#include "ops/facts.h"

namespace ingot::import::onnx {
namespace {

constexpr int kMaxForks = 1024;

/// The tensors that the first `count` nodes give, and that are used after them.
std::vector<std::string> live_after(const Nodes& nodes, std::span<const int> positions, size_t count,
                                    const std::vector<std::string>& wanted) {
  Names used(wanted.begin(), wanted.end());
  for (const int position : positions.subspan(count)) used.merge(names_read(nodes[position]));
  std::vector<std::string> live;
  for (const int position : positions.first(count)) {
    for (const std::string& name : nodes[position].output()) {
      if (used.contains(name)) live.push_back(name);
    }
  }
  return live;
}

/// Whether passing them out of a branch loses nothing that later nodes may need at compile time.
bool can_merge(const Tensor& first, const Tensor& second, Context& context) {
  const auto may_be_equal = [](const Expr& x, const Expr& y) { return !equal(x, y).is(0); };
  const auto is_known = [&](const Tensor& x) { return is_integer(x.dtype()) && context.known.of(x.id()); };
  const auto agree = [&](const Tensor& a, const Tensor& b) {
    return std::ranges::equal(a.shape(), b.shape(), may_be_equal) && !is_known(a) && !is_known(b);
  };
  const Containers& containers = context.containers;
  return containers.are_alike(first, second) &&
         std::ranges::equal(containers.flatten({first}), containers.flatten({second}), agree);
}

/// The checks and facts of one side of a trial, which leave no trace in the graph.
class Sandbox {
 public:
  explicit Sandbox(ir::Graph& graph) : graph_(graph), facts_(graph.facts) {}

  void run(const std::function<void()>& work) {
    exchange();
    try {
      work();
    } catch (...) {
      exchange();
      throw;
    }
    exchange();
  }

 private:
  void exchange() {
    std::swap(graph_.checks, checks_);
    std::swap(graph_.facts, facts_);
  }

  ir::Graph& graph_;
  std::vector<Expr> facts_;
  std::vector<ir::Check> checks_;
};

}  // namespace

Importer::Choice Importer::choice_of(const Nodes& nodes, int position, Scope& scope) {
  Node view = view_of(nodes[position], scope);
  Choice choice{view.boolean(0),
                view.traced_scalar(0),
                {&view.body("then_branch"), &view.body("else_branch")},
                scope.prefix + layer_name(nodes, position)};
  view.finish({});
  return choice;
}

void Importer::rule_out(const Choice& choice, size_t side, const std::string& reason) {
  context_.graph.current_layers = {choice.layer};
  ops::require(context_.graph, choice.leads_to(1 - side),
               fmt::format("these inputs lead to a branch that cannot run: {}", reason));
}

/// The tensors of the second branch's results, spelled as the first's are.
Tensors Importer::reconcile(const Choice& choice, const Outputs& first, const Outputs& second) {
  const auto differ = [&](const std::string& how) {
    context_.unknowns.push_back(choice.flag.id());
    return RanksDiffer(fmt::format(
        "node '{}' (If): {}. If that follows from shapes, --input-shapes can fix it.", choice.layer, how));
  };
  if (first.size() != second.size())
    refuse("one branch has {} results, and the other {}", first.size(), second.size());
  for (size_t k = 0; k < first.size(); ++k) {
    if (!context_.containers.are_alike(first[k], second[k]))
      throw differ("only the run can tell the length of a sequence, or whether an optional is empty");
  }
  const Tensors models = context_.containers.flatten(first);
  Tensors tensors = context_.containers.flatten(second);
  for (size_t k = 0; k < tensors.size(); ++k) {
    if (models[k].rank() != tensors[k].rank()) {
      throw differ(
          fmt::format("a result has shape {} or {}, as only the run can tell, and ranks must be fixed",
                      ir::to_string(models[k].shape()), ir::to_string(tensors[k].shape())));
    }
    tensors[k] = ops::spelled_like(tensors[k], models[k]);
  }
  return tensors;
}

Outputs Importer::import_branches(const Choice& choice, Scope& scope, const Continuation& then) {
  ir::Graph& graph = context_.graph;
  const auto import_side = [&](size_t side) {
    return import_subgraph(*choice.bodies[side], {}, scope, then);
  };
  if (choice.condition.is_const()) return import_side(choice.condition.is(1) ? 0 : 1);

  size_t side = 0;
  Outputs first;
  const auto import_region = [&] {
    ops::assume(graph, choice.leads_to(side));
    const Outputs results = import_side(side);
    if (side++ == 1) return reconcile(choice, first, results);
    first = results;
    return context_.containers.flatten(first);
  };
  try {
    const Tensors results = graph.branch(choice.flag, import_region, import_region);
    return context_.containers.rebuild(first, results);
  } catch (const IllTyped& error) {
    rule_out(choice, side, error.reason());
  }
  return import_side(1 - side);
}

Importer::Trial Importer::try_sides(const Choice& choice, const Work& work, Scope& scope) {
  std::array scopes = {scope.inner(), scope.inner()};
  std::array sandboxes = {Sandbox(context_.graph), Sandbox(context_.graph)};
  for (size_t done = 0; done < work.positions.size(); ++done) {
    const int position = work.positions[done];
    for (const size_t side : {0, 1}) {
      try {
        sandboxes[side].run([&] {
          if (done > 0) {
            import_node(work.nodes, position, scopes[side]);
            return;
          }
          ops::assume(context_.graph, choice.leads_to(side));
          scopes[side].define_outputs(work.nodes[position],
                                      import_subgraph(*choice.bodies[side], {}, scope, as_they_are));
        });
      } catch (const IllTyped& error) {
        return {.failed_side = side, .failure = error.reason()};
      } catch (const RanksDiffer&) {
        return {};
      }
    }
    const auto agrees = [&](const std::string& name) {
      return can_merge(find(name, scopes[0]), find(name, scopes[1]), context_);
    };
    if (std::ranges::all_of(live_after(work.nodes, work.positions, done + 1, work.wanted), agrees))
      return {.length = done + 1};
  }
  return {};
}

/// Imports the first node, and all the others inside each of its branches.
Outputs Importer::fork(const Work& work, Scope& scope) {
  if (++fork_count_ > kMaxForks) {
    refuse_with_remedy("too many branches change the rank of a tensor. Fix the sizes that they test with {}.",
                       "--input-shapes");
  }
  return import_node(work.nodes, work.positions[0], scope, [&](const Outputs& outputs) {
    Scope rest = scope.inner();
    rest.define_outputs(work.nodes[work.positions[0]], outputs);
    return import_nodes(work.after(1), rest);
  });
}

/// Imports the first node, whose ranks differ, and as few others as it takes to be rid of that. Returns how
/// many that was, or 0 if it found no way.
size_t Importer::rejoin(const Work& work, Scope& scope) {
  const int position = work.positions[0];
  if (!is_branch(work.nodes[position])) return 0;
  const Choice choice = choice_of(work.nodes, position, scope);
  if (choice.condition.is_const()) return 0;
  const Trial trial = try_sides(choice, work, scope);
  if (trial.failed_side) {
    const size_t side = *trial.failed_side;
    rule_out(choice, side, trial.failure);
    try {
      scope.define_outputs(work.nodes[position],
                           import_subgraph(*choice.bodies[1 - side], {}, scope, as_they_are));
    } catch (const RanksDiffer&) {
      return 0;
    }
    return 1;
  }
  if (!trial.length) return 0;
  Work window{work.nodes, work.positions, live_after(work.nodes, work.positions, *trial.length, work.wanted),
              as_they_are};
  window.positions.resize(*trial.length);
  const Outputs live = fork(window, scope);
  // The scope keeps views of its names, so they are taken from the model.
  for (const int member : window.positions) {
    for (const std::string& name : work.nodes[member].output()) {
      const auto found = std::ranges::find(window.wanted, name);
      if (found != window.wanted.end()) scope.define(name, live.at(found - window.wanted.begin()));
    }
  }
  return *trial.length;
}

}  // namespace ingot::import::onnx
