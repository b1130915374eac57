#include <atomic>
#include <cstdlib>
#include <thread>

#include "fixtures/errors.h"
#include "fixtures/toy_package.h"
#include "runtime/format.h"
#include "runtime/mapping.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return operator new(size); }
void operator delete(void* pointer) noexcept { std::free(pointer); }
void operator delete(void* pointer, size_t /*size*/) noexcept { std::free(pointer); }

namespace ingot::runtime {
namespace {

using fixtures::kToyElements;
using fixtures::toy_contents;
using fixtures::write_package;
using Values = std::array<float, kToyElements>;

Values run(Instance& instance, float x, Trace* trace = nullptr) {
  Values input;
  input.fill(x);
  Values output;
  instance.run(std::array<const void*, 1>{input.data()}, std::array<void*, 1>{output.data()}, trace);
  return output;
}

Values expected(float x, float offset = 1) {
  Values values;
  for (int i = 0; i < kToyElements; ++i) values[i] = x * static_cast<float>(i % 6 + 1) + offset;
  return values;
}

class Runtime : public ::testing::Test {
 protected:
  fixtures::Folder folder;
  std::string path = write_package(toy_contents(), folder / "toy.tar");
};

TEST_F(Runtime, InstancesOfOnePackageRunAtOnce) {
  std::vector<std::jthread> users;
  const Package package(path);
  for (int threads = 1; threads <= 4; ++threads) {
    users.emplace_back([package, threads] {
      Instance instance(package, threads);
      for (int i = 0; i < 200; ++i) ASSERT_EQ(run(instance, i + threads), expected(i + threads));
    });
  }
}

TEST_F(Runtime, PackagesKeepTheirOwnCode) {
  const std::string other = write_package(toy_contents(2), folder / "other.tar");
  {
    Instance first(Package(path), 1);
    Instance second(Package(other), 1);
    EXPECT_EQ(run(first, 3), expected(3, 1));
    EXPECT_EQ(run(second, 3), expected(3, 2));
  }
  Instance after_closing(Package(other), 1);
  EXPECT_EQ(run(after_closing, 3), expected(3, 2));
}

TEST_F(Runtime, AnInferenceAllocatesNothing) {
  const int64_t before_loading = allocations;
  Instance instance(Package(path), 3);
  Trace trace(2);
  const int64_t before = allocations;
  const Values first = run(instance, 2);
  const Values profiled = run(instance, 2, &trace);
  EXPECT_EQ(allocations, before);
  EXPECT_GT(before, before_loading);
  EXPECT_EQ(first, expected(2));
  EXPECT_EQ(profiled, expected(2));
  ASSERT_EQ(trace.size(), 2);
  EXPECT_EQ(trace[1].step, 1);
  EXPECT_GT(trace[1].start, trace[0].start);
}

TEST_F(Runtime, ReportsFailedChecksAndWrongCalls) {
  Instance instance(Package(path), 2);
  EXPECT_ERROR(Error, run(instance, 2000), "x is too large");
  EXPECT_ERROR(Error, instance.run(std::span<const TensorView>()), "has 1 inputs, not 0");
  EXPECT_ERROR(Error, Instance(Package(path), 0), "number of threads");
  EXPECT_EQ(run(instance, 1), expected(1));
}

TEST_F(Runtime, ReadsButDoesNotRunAPackageForAnotherCpu) {
  package::Contents contents = toy_contents();
  contents.manifest.features = {"sse3", "avx9000"};
  const Package package(write_package(contents, path));
  EXPECT_EQ(package.manifest().inputs[0].name, "x");
  EXPECT_ERROR(Error, Instance(package, 1), "this CPU lacks avx9000;");
}

TEST_F(Runtime, RefusesTruncatedPackages) {
  const std::string whole = folder.read("toy.tar");
  for (size_t size = 512; size < whole.size() - 512; size += 128) {
    EXPECT_ERROR(Error, Package(folder.write("cut.tar", whole.substr(0, size))), "truncated") << size;
  }
}

TEST_F(Runtime, RefusesDamageInEachPart) {
  const std::string whole = folder.read("toy.tar");
  const auto load_changed = [&](size_t at) {
    std::string changed = whole;
    changed.at(at) ^= 2;
    Instance(Package(folder.write("bad.tar", changed)), 1);
  };
  EXPECT_ERROR(Error, load_changed(0), "bad.tar is not a usable package: it is not an uncompressed tar");
  EXPECT_ERROR(Error, load_changed(whole.find("\"version\": 1") + 11), "format version 3");
  EXPECT_ERROR(Error, load_changed(whole.find("\"scale\"") + 1), "manifest.json is damaged");
  EXPECT_ERROR(Error, load_changed(whole.find("library.so")), "tar header at byte");
  EXPECT_ERROR(Error, load_changed(whole.find("library.so") + 2000), "library.so is damaged");
  EXPECT_ERROR(Error, load_changed(whole.find("weights.bin") + 512 + 23), "weights.bin is damaged");
}

TEST_F(Runtime, RefusesALibraryThatIsNotOne) {
  package::Contents contents = toy_contents();
  contents.library = Bytes::own(std::string("text"));
  EXPECT_ERROR(Error, Instance(Package(write_package(contents, path)), 1), "cannot be loaded");
}

TEST(Checksum, DependsOnEveryByteButNotOnThePieces) {
  const auto line_of = [](std::span<const std::byte> data, size_t cut) {
    Checksum checksum;
    checksum.add(data.first(cut));
    checksum.add(data.subspan(cut));
    return checksum.line("a");
  };
  std::vector<std::byte> data(150);
  for (size_t i = 0; i < data.size(); ++i) {
    const std::string before = line_of(data, 0);
    data[i] = std::byte(i + 1);
    EXPECT_NE(line_of(data, 0), before);
    EXPECT_EQ(line_of(data, 0), line_of(data, data.size() - 1 - i));
  }
}

TEST(Mapping, LargeZerosStartOnAHugePage) {
  const Mapping mapping = Mapping::of_zeros(3 << 20);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(mapping.data()) % (2 << 20), 0);
  EXPECT_EQ(mapping.view().size(), 3 << 20);
  EXPECT_EQ(mapping.view().back(), std::byte{0});
}

}  // namespace
}  // namespace ingot::runtime
