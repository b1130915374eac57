#include "fixtures/toy_package.h"
#include "runtime/tar_index.h"

namespace ingot::package {
namespace {

using fixtures::toy_contents;
using fixtures::write_package;

TEST(Package, TheManifestComesBackAsItWasWritten) {
  Contents contents = toy_contents();
  contents.manifest.features = {"avx", "avx2"};
  contents.manifest.workspace_bytes = int64_t{5} << 32;
  contents.manifest.inputs.push_back(
      {"é \"quoted\"\\\n\x01", "int8", {}, 1, {{{0.1F, 1e-30F}, {-128, 3}, 2}}});
  contents.manifest.inputs.push_back(
      {"open", "bool", {2, runtime::kOpen}, runtime::kOpen, {}, {{1, "n", 1, 9}}});
  contents.manifest.symbols = {"n"};
  contents.manifest.slots = 3;
  contents.manifest.links_weights = true;
  const fixtures::Folder folder;
  EXPECT_EQ(runtime::Package(write_package(contents, folder / "a.tar")).manifest(), contents.manifest);
}

TEST(Package, WeightsLandAtTheirOffsets) {
  Contents contents = toy_contents();
  contents.manifest.weight_bytes = 9;
  contents.weights = {{5, Bytes::own(std::string("cd"))}, {1, Bytes::own(std::string("ab"))}, {1, {}}};
  const fixtures::Folder folder;
  const Bytes archive = map_file(write_package(contents, folder / "a.tar"));
  const Bytes weights(nullptr, runtime::index_tar(archive.view()).at("weights.bin"));
  EXPECT_EQ(as_text(weights), std::string_view("\0ab\0\0cd\0\0", 9));

  contents.weights.push_back({6, Bytes::own(std::string("overlap"))});
  EXPECT_THROW(write_package(contents, folder / "b.tar"), InternalError);
  EXPECT_EQ(folder.size(), 1);
}

TEST(Package, OnlySourceDateEpochChangesTheBytes) {
  const fixtures::Folder folder;
  unsetenv("SOURCE_DATE_EPOCH");
  write_package(toy_contents(), folder / "unset.tar");
  for (const std::string date : {"0", "1700000000"}) {
    setenv("SOURCE_DATE_EPOCH", date.c_str(), 1);
    write_package(toy_contents(), folder / date);
    EXPECT_EQ(folder.read(date) == folder.read("unset.tar"), date == "0");
  }
  unsetenv("SOURCE_DATE_EPOCH");
}

}  // namespace
}  // namespace ingot::package
