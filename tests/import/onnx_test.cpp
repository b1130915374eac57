#include <unistd.h>

#include <fstream>

#include "import/onnx/import.h"
#include "import/onnx/schema.pb.h"
#include "ops/tensors.h"

namespace ingot::import {
namespace {

namespace fs = std::filesystem;
using ir::Shape;
using ops::Floats;
using ops::is_refused_with;
using Names = std::vector<std::string>;

constexpr int kFloat = 1;
constexpr int kInt64 = 7;

template <class Body>
proto::Node& add_node(Body& body, const std::string& type, const Names& inputs, const std::string& output) {
  proto::Node& node = *body.add_node();
  node.set_op_type(type);
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

enum class Kind : uint8_t { Float = 1, Int = 2, String = 3, Graph = 5 };

proto::Attribute& name_attribute(proto::Attribute& attribute, const std::string& name, Kind kind) {
  attribute.set_name(name);
  attribute.set_type(static_cast<int>(kind));
  return attribute;
}

proto::Attribute& add_attribute(proto::Node& node, const std::string& name, Kind kind) {
  return name_attribute(*node.add_attribute(), name, kind);
}

/// Builds a model whose output is "y".
class Onnx : public testing::Test {
 protected:
  Onnx() {
    fs::create_directories(folder);
    model.add_opset_import()->set_version(18);
    graph.add_output()->set_name("y");
  }
  ~Onnx() override { fs::remove_all(folder.parent_path()); }

  /// A dimension is a number, a name, or empty.
  void input(const std::string& name, const Names& dimensions) {
    proto::Value& value = *graph.add_input();
    value.set_name(name);
    auto& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(kFloat);
    auto& shape = *type.mutable_shape();
    for (const std::string& text : dimensions) {
      auto& dimension = *shape.add_dim();
      if (text.find_first_of("0123456789") == std::string::npos) {
        dimension.set_dim_param(text);
      } else {
        dimension.set_dim_value(std::stoll(text));
      }
    }
  }

  proto::Tensor& initializer(const std::string& name, int type, int64_t size) {
    proto::Tensor& tensor = *graph.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(type);
    tensor.add_dims(size);
    return tensor;
  }

  void integers(const std::string& name, const std::vector<int64_t>& values) {
    initializer(name, kInt64, std::ssize(values)).mutable_int64_data()->Add(values.begin(), values.end());
  }

  /// Makes "y" two floats that are stored from byte 4 of a file.
  void external_output(const std::string& location) {
    graph.clear_initializer();
    proto::Tensor& tensor = initializer("y", kFloat, 2);
    tensor.set_data_location(1);
    for (const auto& [key, value] :
         {std::pair<std::string, std::string>{"location", location}, {"offset", "4"}}) {
      auto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  void write_floats(const fs::path& name, const Floats& values) const {
    std::ofstream(folder / name).write(reinterpret_cast<const char*>(values.data()), 4 * std::ssize(values));
  }

  ir::Graph load_file(const std::string& contents, const InputShapes& shapes = {}) const {
    std::ofstream(folder / "model.onnx") << contents;
    return import_onnx(folder / "model.onnx", shapes);
  }
  ir::Graph load(const InputShapes& shapes = {}) const {
    return load_file(model.SerializeAsString(), shapes);
  }

  Floats run(const std::vector<Bytes>& inputs = {}) const {
    return ops::elements_in(ir::run(load(), inputs).front());
  }

  void expect_refusal(const Names& parts, const InputShapes& shapes = {}) const {
    EXPECT_THAT([&] { load(shapes); }, is_refused_with("model.onnx: "));
    for (const std::string& part : parts) EXPECT_THAT([&] { load(shapes); }, is_refused_with(part));
  }

  fs::path folder = fs::path(testing::TempDir()) / fmt::format("ingot-onnx-{}", getpid()) / "model";
  proto::Model model;
  proto::Graph& graph = *model.mutable_graph();
};

TEST_F(Onnx, OtherFilesAreRecognised) {
  input("y", {"2"});
  const std::string whole = model.SerializeAsString();
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_THROW(load_file(whole.substr(0, size)), UserError);
  EXPECT_THAT([&] { load_file(""); }, is_refused_with("empty"));
  EXPECT_THAT([&] { load_file("version https://git-lfs.github.com/spec/v1\n"); },
              is_refused_with("git lfs pull"));
  EXPECT_THAT([&] { load_file("\n<!DOCTYPE html>"); }, is_refused_with("web page"));
}

TEST_F(Onnx, AllUnsupportedOperatorsAreListedAtOnce) {
  add_node(graph, "Frobnicate", {}, "a").set_name("first");
  add_node(graph, "Relu", {"a"}, "y").set_domain("com.example");
  expect_refusal({"Frobnicate (node 'first')", "com.example.Relu (node 'Relu_1')", "ingot list operators"});
}

TEST_F(Onnx, OpsetsOutsideTheKnownRangeAreRefused) {
  input("y", {});
  for (const int opset : {0, 1000}) {
    model.mutable_opset_import(0)->set_version(opset);
    expect_refusal({fmt::format("opset {}", opset)});
  }
}

TEST_F(Onnx, NothingInANodeIsIgnored) {
  input("x", {"2"});
  proto::Node& node = add_node(graph, "Gelu", {"x"}, "y");
  node.set_name("act");
  add_attribute(node, "approximate", Kind::String).set_s("roughly");
  expect_refusal({"node 'act' (Gelu)", "'roughly'"});
  node.mutable_attribute(0)->set_type(static_cast<int>(Kind::Int));
  expect_refusal({"'approximate' has the wrong type"});
  node.mutable_attribute(0)->set_name("novelty");
  expect_refusal({"'novelty'"});
  node.clear_attribute();
  node.add_output("z");
  expect_refusal({"output 1"});
  node.add_input("x");
  expect_refusal({"input 1"});
  node.clear_input();
  expect_refusal({"input 0 is missing"});
}

TEST_F(Onnx, NodesMayComeInAnyOrderButNotInACycle) {
  input("x", {"1"});
  add_node(graph, "Neg", {"a"}, "y");
  proto::Node& first = add_node(graph, "Abs", {"x"}, "a");
  EXPECT_EQ(run({Bytes::own(Floats{3})}), Floats{-3});
  first.set_input(0, "y");
  expect_refusal({"cycle"});
  first.set_input(0, "ghost");
  expect_refusal({"'Abs_1'", "'ghost'"});
}

TEST_F(Onnx, TensorsMustMatchTheirShapes) {
  proto::Tensor& tensor = initializer("y", kFloat, 3);
  tensor.set_raw_data("1234");
  expect_refusal({"'y' has 4 bytes"});
  tensor.set_dims(0, -3);
  expect_refusal({"negative"});
  tensor.set_dims(0, int64_t{1} << 62);
  expect_refusal({"too large"});
}

TEST_F(Onnx, OpenDimensionsAreSymbolsUntilPinned) {
  input("y", {"batch", "", "3"});
  input("mask", {"batch", ""});
  const ir::Graph open = load();
  const Shape& y = open[open.inputs[0].tensor].shape;
  const Shape& mask = open[open.inputs[1].tensor].shape;
  EXPECT_EQ(y[0], ir::symbol("batch"));
  EXPECT_EQ(mask[0], y[0]);
  EXPECT_NE(mask[1], y[1]);

  const ir::Graph pinned = load({{"mask", {4, 5}}});
  EXPECT_EQ(pinned[pinned.inputs[0].tensor].shape, (Shape{4, y[1], 3}));
  expect_refusal({"'masks'", "'mask'"}, {{"masks", {4, 5}}});
  expect_refusal({"[batch, ?, 3]"}, {{"y", {4, 5, 6}}});
  expect_refusal({"[batch, ?, 3]"}, {{"y", {4, 5}}});
  expect_refusal({"batch is already 4"}, {{"mask", {4, 5}}, {"y", {2, 5, 3}}});

  const ir::Graph bounded = load({{"mask", {Extent::up_to(8), 5}}, {"y", {{}, {}, Extent::up_to(3)}}});
  EXPECT_EQ(bounded[bounded.inputs[0].tensor].shape, (Shape{ir::symbol("batch", {0, 8}), y[1], 3}));
  expect_refusal({"[?, ?, <=2]"}, {{"y", {{}, {}, Extent::up_to(2)}}});
}

TEST_F(Onnx, ShapeArithmeticVanishes) {
  input("x", {"batch", "4", "6"});
  integers("first", {0});
  integers("rest", {-1});
  add_node(graph, "Shape", {"x"}, "shape");
  add_node(graph, "Gather", {"shape", "first"}, "rows");
  add_attribute(add_node(graph, "Concat", {"rows", "rest"}, "flat"), "axis", Kind::Int).set_i(0);
  add_node(graph, "Reshape", {"x", "flat"}, "y").set_name("flatten");
  const ir::Graph imported = load();
  const ir::Node& y = imported[imported.outputs[0].tensor];
  EXPECT_EQ(imported.order().size(), 2);
  EXPECT_EQ(y.shape, (Shape{ir::symbol("batch"), 24}));
  EXPECT_EQ(y.name, "y");
  EXPECT_EQ(y.layers, Names{"flatten"});
}

TEST_F(Onnx, SizesThatPassThroughFloatsStayPlain) {
  input("x", {"n"});
  initializer("half", kFloat, 1).add_float_data(0.5);
  add_node(graph, "Shape", {"x"}, "shape");
  add_attribute(add_node(graph, "Cast", {"shape"}, "real"), "to", Kind::Int).set_i(kFloat);
  add_node(graph, "Mul", {"real", "half"}, "halved");
  add_node(graph, "Ceil", {"halved"}, "rounded");
  add_attribute(add_node(graph, "Cast", {"rounded"}, "size"), "to", Kind::Int).set_i(kInt64);
  add_node(graph, "ConstantOfShape", {"size"}, "y");
  const ir::Graph imported = load();
  EXPECT_EQ(imported[imported.outputs[0].tensor].shape, Shape{(ir::symbol("n") + 1) / 2});
}

TEST_F(Onnx, ExternalDataIsReadAtItsOffset) {
  external_output("weights.bin");
  expect_refusal({"'weights.bin' cannot be opened"});
  write_floats("weights.bin", {1, 2});
  expect_refusal({"'weights.bin' has 8 bytes"});
  write_floats("weights.bin", {1, 2, 3});
  EXPECT_EQ(run(), (Floats{2, 3}));
}

TEST_F(Onnx, ExternalDataStaysInTheModelsFolder) {
  write_floats("../outside.bin", {1, 2, 3});
  fs::create_symlink("../outside.bin", folder / "link.bin");
  for (const fs::path& location :
       {fs::path("a/../../outside.bin"), folder / "../outside.bin", fs::path("link.bin")}) {
    external_output(location);
    expect_refusal({"inside the model's folder"});
  }
}

TEST_F(Onnx, FunctionsAreInlinedWithTheirAttributes) {
  proto::Function& function = *model.add_functions();
  function.set_name("Leak");
  function.add_input("in");
  function.add_output("out");
  name_attribute(*function.add_attribute_proto(), "slope", Kind::Float).set_f(0.5);
  proto::Node& inner = add_node(function, "LeakyRelu", {"in"}, "out");
  add_attribute(inner, "alpha", Kind::Float).set_ref_attr_name("slope");
  input("x", {"1"});
  add_node(graph, "Leak", {"x"}, "a");
  add_attribute(add_node(graph, "Leak", {"a"}, "y"), "slope", Kind::Float).set_f(0.25);
  EXPECT_EQ(run({Bytes::own(Floats{-8})}), Floats{-1});
  inner.set_op_type("Leak");
  expect_refusal({"calls itself"});
}

TEST_F(Onnx, ABranchOnAShapeIsChosenAtCompileTime) {
  input("x", {"n"});
  integers("one", {1});
  add_node(graph, "Shape", {"x"}, "size");
  add_node(graph, "Equal", {"size", "one"}, "is_single");
  proto::Node& branch = add_node(graph, "If", {"is_single"}, "y");
  for (const auto& [name, type] : {std::pair{"then_branch", "Squeeze"}, {"else_branch", "Identity"}}) {
    proto::Graph& body = *add_attribute(branch, name, Kind::Graph).mutable_g();
    add_node(body, type, {"x"}, "result");
    body.add_output()->set_name("result");
  }
  const auto shape_for = [&](int64_t size) {
    const ir::Graph imported = load({{"x", {size}}});
    return imported[imported.outputs[0].tensor].shape;
  };
  EXPECT_EQ(shape_for(1), Shape{});
  EXPECT_EQ(shape_for(2), Shape{2});
  expect_refusal({"'If_2'", "--input-shapes"});
}

}  // namespace
}  // namespace ingot::import
