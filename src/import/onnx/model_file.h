#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "import/onnx/schema.pb.h"
#include "ir/graph.h"

namespace ingot::import::onnx {

/// The type with this number in ONNX's list.
ir::DType to_dtype(int64_t code);

/// A parsed model, and the files of external data beside it.
class ModelFile {
 public:
  ModelFile(std::filesystem::path path, const Bytes& contents);

  const proto::Model& model() const { return *model_; }
  /// A Constant that shares its bytes with the model or with a mapped file. `tensor` is part of the model.
  ir::Tensor constant(ir::Graph& graph, const proto::Tensor& tensor);

 private:
  Bytes inline_data(const proto::Tensor& tensor, ir::DType dtype) const;
  Bytes external_data(const proto::Tensor& tensor, size_t size);
  const Bytes& map_external(const std::string& location);

  std::filesystem::path path_;
  std::shared_ptr<proto::Model> model_ = std::make_shared<proto::Model>();
  std::map<std::string, Bytes> external_files_;
};

}  // namespace ingot::import::onnx
