// Through the C++ wrapper, which adds nothing but ownership.
#include <array>
#include <thread>

#include "fixtures/errors.h"
#include "fixtures/toy_package.h"
#include "ingot/ingot.hpp"

namespace ingot {
namespace {

using fixtures::kToyElements;
using Floats = std::vector<float>;

template <class Work>
ingot_status status_of(const Work& work) {
  try {
    work();
    return INGOT_OK;
  } catch (const Error& error) {
    return error.status();
  }
}

class CInterface : public ::testing::Test {
 protected:
  Package open(const package::Contents& contents) const {
    return Package(fixtures::write_package(contents, folder / "toy.tar"));
  }

  fixtures::Folder folder;
  Instance instance{open(fixtures::toy_contents()), 2};  // which outlives its package
  Floats x = Floats(kToyElements, 2);
  Floats y = Floats(kToyElements);
};

TEST_F(CInterface, DescribesPorts) {
  package::Contents contents = fixtures::toy_contents();
  runtime::TensorInfo& input = contents.manifest.inputs[0];
  input.shape[0] = runtime::kOpen;
  input.open_dimensions = {{0, "batch"}};
  input.quantization = {{0.5, 2}, {3, -4}, 1};
  contents.manifest.symbols = {"batch"};
  const Package package = open(contents);

  ASSERT_EQ(package.inputs().size(), ingot_package_input_count(package.get()));
  const Port port = package.inputs().at(0);
  EXPECT_STREQ(port.name, "x");
  EXPECT_STREQ(port.dtype, "float32");
  EXPECT_THAT(std::vector(port.shape, port.shape + port.rank), testing::ElementsAre(INGOT_OPEN, 6));
  EXPECT_STREQ(port.dimension_names[0], "batch");
  EXPECT_EQ(port.dimension_names[1], nullptr);
  EXPECT_EQ(std::tuple(port.scale_count, port.scales[1], port.zero_points[1], port.quantized_axis),
            std::tuple(2, 2, -4, 1));
  EXPECT_EQ(package.outputs().at(0).scale_count, 0);

  Instance open_instance(package);
  const std::array<int64_t, 2> shape = {5, 6};
  EXPECT_EQ(open_instance.run({tensor(x, shape)}).size(), 1);
  EXPECT_ERROR(Error, open_instance.run({tensor(x)}), "[batch, 6], so it needs a shape");
  EXPECT_ERROR(Error, open_instance.run({tensor(x, shape)}, {buffer(y)}), "use ingot_instance_run");
}

TEST_F(CInterface, RunsIntoEitherSidesMemory) {
  instance.run({tensor(x)}, {buffer(y)});
  EXPECT_EQ(y[5], 2 * 6 + 1);
  const Tensor once = instance.run({tensor(x)}).at(0);
  EXPECT_THAT(std::vector(once.shape, once.shape + once.rank), testing::ElementsAre(5, 6));
  const Tensor twice = instance.run({once}).at(0);
  EXPECT_EQ(static_cast<const float*>(twice.data)[5], 13 * 6 + 1);
}

TEST_F(CInterface, RefusesTensorsThatWouldBeMisread) {
  const std::array<int64_t, 2> transposed = {6, 5};
  const Tensor misaligned{reinterpret_cast<const char*>(x.data()) + 1, tensor(x).bytes};
  Floats small(3);
  EXPECT_ERROR(Error, instance.run({}), "has 1 inputs, not 0");
  EXPECT_ERROR(Error, instance.run({tensor(small)}), "'x' has 12 bytes, but float32[5, 6] takes 120");
  EXPECT_ERROR(Error, instance.run({tensor(x, transposed)}), "axis 0 must be 5");
  EXPECT_ERROR(Error, instance.run({{nullptr, misaligned.bytes}}), "is null");
  EXPECT_ERROR(Error, instance.run({misaligned}), "not aligned");
  EXPECT_ERROR(Error, instance.run({tensor(x)}, {buffer(small)}), "output 'y' has 12 bytes");
  EXPECT_ERROR(Error, instance.run({tensor(x)}, {buffer(x)}), "overlaps");
}

TEST_F(CInterface, StatusesTellFailuresApart) {
  EXPECT_EQ(status_of([&] { const Package missing(folder / "missing.tar"); }), INGOT_ERROR_PACKAGE);
  EXPECT_EQ(status_of([&] { instance.run({}); }), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_package_open(nullptr, nullptr), INGOT_ERROR_ARGUMENT);
  x[0] = 2000;
  EXPECT_EQ(status_of([&] { instance.run({tensor(x)}); }), INGOT_ERROR_INFERENCE);
  std::thread([] { ingot_instance_create(nullptr, 1, nullptr); }).join();
  EXPECT_STREQ(ingot_last_error(), "x is too large");
}

TEST_F(CInterface, TracesOnRequest) {
  instance.run({tensor(x)});
  EXPECT_TRUE(instance.trace().empty());
  instance.set_tracing(true);
  instance.run({tensor(x)});
  const std::vector<Call> calls = instance.trace();
  ASSERT_EQ(calls.size(), 2);
  EXPECT_STREQ(calls[1].kernel, "shift");
  EXPECT_GT(calls[1].start, calls[0].start);
}

}  // namespace
}  // namespace ingot
