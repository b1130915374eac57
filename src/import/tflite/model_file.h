#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include "import/tflite/schema_generated.h"
#include "ir/graph.h"

namespace ingot::import::tflite {

/// The elements of a list, which may be absent or, in old files, misaligned.
template <class Number>
std::vector<Number> to_vector(const flatbuffers::Vector<Number>* list) {
  std::vector<Number> numbers(flatbuffers::VectorLength(list));
  if (!numbers.empty()) std::memcpy(numbers.data(), list->Data(), numbers.size() * sizeof(Number));
  return numbers;
}

/// The type of an operator that is not built in.
std::string custom_operator(std::string_view name);

/// A subgraph of a verified file, at first the main one. Tensors and operators go by their numbers, which are
/// checked on each use.
class ModelFile {
 public:
  explicit ModelFile(Bytes contents);

  ModelFile subgraph(int number) const;
  int subgraph_number() const { return subgraph_number_; }

  std::vector<int> inputs() const { return to_vector(subgraph_->inputs()); }
  std::vector<int> outputs() const { return to_vector(subgraph_->outputs()); }

  int operator_count() const;
  const schema::Operator& operator_at(int position) const;
  /// Such as "CONV_2D" or "custom operator 'Name'".
  std::string type_of(const schema::Operator& op) const;

  const schema::Tensor& tensor(int number) const;
  std::string name(int number) const;
  /// What ingot lacks to hold this tensor, such as "string tensors".
  std::optional<std::string> unsupported_feature(int number) const;
  /// 4-bit weights count as int8, the handle of a variable as int32, and a complex64 as the uint64 with its
  /// bits.
  ir::DType dtype(int number) const;
  bool is_complex(int number) const { return tensor(number).type() == schema::TensorType::COMPLEX64; }
  ir::Shape shape(int number) const;
  /// Of an integer tensor that has scales; it has a zero point for each. The axis is as stored.
  std::optional<ir::Quantization> quantization(int number) const;
  /// The same, with an axis that is known to fit the scales.
  std::optional<ir::Quantization> quantization(int number, const ir::Shape& shape) const;
  /// Undefined if the file holds no data for the tensor.
  ir::Tensor constant(ir::Graph& graph, int number) const;

 private:
  Bytes data_of(const schema::Tensor& stored) const;

  Bytes contents_;
  const schema::Model* model_ = nullptr;
  const schema::Subgraph* subgraph_ = nullptr;
  int subgraph_number_ = 0;
};

}  // namespace ingot::import::tflite
