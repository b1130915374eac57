// What a model keeps between runs: resource variables, and tensors that are marked as variable. While it is
// imported, each has a current value, which reads give and assignments replace. The last is what the next run
// finds.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "import/tflite/model_file.h"

namespace ingot::import::tflite {

class Variables {
 public:
  using Tensors = std::vector<ir::Tensor>;

  /// A resource's container and name, or a tensor's place and name.
  using Key = std::pair<std::string, std::string>;
  static Key key_of(const ModelFile& file, int number);

  explicit Variables(ir::Graph& graph) : graph_(graph) {}

  /// A tensor that stands for a resource variable, and back.
  ir::Tensor handle(const Key& key);
  bool is_handle(const ir::Tensor& x) const { return handles_.contains(x.id()); }
  const Key& key_of(const ir::Tensor& handle) const;

  /// A variable that is new takes its type, shape and zero point from tensor `number`, and starts as real
  /// zeros.
  ir::Tensor read(const Key& key, const ModelFile& file, int number);
  void assign(const Key& key, const ir::Tensor& value, const ModelFile& file, int number);

  /// What `initializer` assigns becomes what the variables start as. Does nothing if `subgraph` has had its
  /// turn.
  void initialize(int subgraph, const std::function<void()>& initializer);

  /// The variables that a branch or a loop assigns, which it has to take and give like its other values.
  class Carried {
   public:
    explicit Carried(Variables& owner) : owner_(owner) {}

    /// Adds their current values.
    Tensors after(Tensors others) const;
    /// Takes their new values off the end.
    Tensors take(Tensors all) const;

   private:
    friend class Variables;
    Variables& owner_;
    std::set<Key> keys_;
  };
  /// Calls `build` again if it assigns a variable that it was not told to carry.
  Tensors carry(const std::function<Tensors(const Carried&)>& build);

  /// Gives the graph its updates.
  void finish();

 private:
  struct Variable {
    ir::Tensor state;
    ir::Tensor current;
    int assignments = 0;
  };

  Variable& find(const Key& key, const ModelFile& file, int number, const ir::Shape& shape);

  ir::Graph& graph_;
  std::map<Key, Variable> variables_;
  std::map<ir::TensorId, Key> handles_;
  std::set<int> initializers_;
  bool is_in_use_ = false;  ///< by anything but initializers
};

}  // namespace ingot::import::tflite
