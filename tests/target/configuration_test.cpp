#include "target/configuration.h"

#include "fixtures/errors.h"
#include "support/error.h"

namespace ingot::target {
namespace {

Target target(const std::string& text) { return configure({.target = text}).target; }

TEST(Target, KnowsCpusByName) {
  const auto facts = [](const std::string& cpu) {
    const Target found = target("llvm -mcpu=" + cpu);
    EXPECT_EQ(found.tune_cpu, cpu);
    EXPECT_EQ(found.text, "llvm -mcpu=" + cpu);
    return std::tuple(found.vector_bits, found.vector_registers, found.has("fma"), found.has("avx512vnni"),
                      found.l2_bytes / 1024);
  };
  EXPECT_EQ(facts("x86-64"), std::tuple(128, 16, false, false, 256));
  EXPECT_EQ(facts("haswell"), std::tuple(256, 16, true, false, 256));
  EXPECT_EQ(facts("znver3"), std::tuple(256, 16, true, false, 512));
  EXPECT_EQ(facts("skylake-avx512"), std::tuple(512, 32, true, false, 1024));
  EXPECT_EQ(facts("znver4"), std::tuple(512, 32, true, true, 1024));
}

TEST(Target, UsesOnlyFeaturesThatTheRuntimeChecks) {
  EXPECT_EQ(target("llvm -mcpu=haswell").llvm_features(),
            "+sse2,+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+bmi,+bmi2,+avx,+f16c,+fma,+avx2");
  EXPECT_EQ(target("llvm -mtriple=x86_64-linux-gnu -mattr=+aes").llvm_features(), "+sse2");
}

TEST(Target, AttributesBringWhatTheyImply) {
  EXPECT_TRUE(target("llvm -mcpu=x86-64 -mattr=+avx2,+fma").has("sse4.2"));
  const Target narrowed = target("llvm -mcpu=znver4 -mattr=-avx512f");
  EXPECT_EQ(narrowed.vector_bits, 256);
  EXPECT_FALSE(narrowed.has("avx512vnni"));
}

TEST(Target, OnAArch64HasTheDotProductOnlyWhereItIsImplied) {
  const auto features = [](const std::string& options) {
    const Target found = target("llvm -mtriple=aarch64-linux-gnu " + options);
    EXPECT_EQ(target(found.text).features, found.features);
    return found.llvm_features();
  };
  for (const char* options :
       {"", "-mcpu=cortex-a53", "-mattr=+neon,+v8.2a", "-mcpu=cortex-a76 -mattr=-dotprod"}) {
    EXPECT_EQ(features(options), "+neon") << options;
  }
  for (const char* options : {"-mcpu=cortex-a76", "-mattr=+dotprod", "-mattr=+v8.4a"}) {
    EXPECT_EQ(features(options), "+neon,+dotprod") << options;
  }
  EXPECT_EQ(target("llvm -mtriple=aarch64-linux-android28").triple, "aarch64-unknown-linux-android");
}

TEST(Target, IsThisMachineByDefault) {
  const Target host = target("llvm");
  EXPECT_EQ(host.has("avx2"), __builtin_cpu_supports("avx2") != 0);
  EXPECT_EQ(host.has("avx512bw"), __builtin_cpu_supports("avx512bw") != 0);
  EXPECT_EQ(host.has("avx512vnni"), __builtin_cpu_supports("avx512vnni") != 0);
}

TEST(Target, ItsTextGivesTheSameTarget) {
  for (const char* text : {"llvm", "llvm -mcpu=znver4 -mattr=-avx", "llvm -mcpu=nehalem -mattr=+avx512bw"}) {
    const Target first = target(text);
    EXPECT_EQ(target(first.text).features, first.features) << first.text;
    EXPECT_EQ(target(first.text).tune_cpu, first.tune_cpu);
  }
}

TEST(Configuration, ReadsQuotesAndLetsFlagsWin) {
  EXPECT_THAT(parse_targets(" llvm  --mattr='+avx, +fma' ")[0].get<std::vector<std::string>>("mattr"),
              ::testing::ElementsAre("+avx", "+fma"));
  const Request request = {.target = "llvm -mcpu=znver4", .flags = {{"target-llvm-mcpu", "haswell"}}};
  EXPECT_EQ(configure(request).target.tune_cpu, "haswell");
}

TEST(Configuration, PassOptionsAreTyped) {
  const Options passes =
      configure({.pass_config = {"tir.disable_vectorize=TRUE", "ingot.winograd=0"}}).passes;
  EXPECT_TRUE(passes.get<bool>("tir.disable_vectorize"));
  EXPECT_FALSE(passes.get<bool>("ingot.winograd"));
  EXPECT_EQ(passes.get<int64_t>("relay.FuseOps.max_depth"), 256);
}

TEST(Configuration, TargetCImpliesTheFirmwareSetup) {
  const Configuration plain = configure({.target = "c"});
  EXPECT_EQ(plain.target.vector_bits, 0);
  EXPECT_EQ(plain.runtime.kind().name, "crt");
  EXPECT_EQ(plain.executor.get<std::string>("interface-api"), "c");
  EXPECT_THAT(plain.notices, ::testing::IsEmpty());
  const Configuration listed = configure({.target = "c", .flags = {{"runtime-crt-system-lib", "1"}}});
  EXPECT_EQ(listed.executor.get<std::string>("interface-api"), "packed");
}

TEST(Target, ACoreMayBeNamedInThreeWays) {
  for (const char* text : {"c -mcpu=cortex-m55", "c -march=armv8.1-m.main", "cmsis-nn -mcpu=cortex-m55, c"}) {
    EXPECT_EQ(target(text).text, "c -mcpu=cortex-m55");
  }
}

TEST(Configuration, RefusalsSayWhatWouldWork) {
  const std::vector<std::pair<Request, std::string>> cases = {
      {{.target = "lvm"}, "did you mean 'llvm'?"},
      {{.target = "llvm -cpu=haswell"}, "did you mean 'mcpu'?"},
      {{.target = "llvm -mcpu=haswel"}, "did you mean 'haswell'?"},
      {{.target = "llvm -mattr=+avx512vni"}, "did you mean 'avx512vnni'?"},
      {{.target = "llvm -mcpu"}, "as in 'llvm -mcpu=haswell'"},
      {{.target = "llvm -mcpu='x"}, "unclosed quote"},
      {{.target = ""}, "lacks a kind"},
      {{.target = "llvm,llvm"}, "more than once"},
      {{.target = "llvm -mcpu=haswell, cuda"}, "no target 'cuda'; use --target llvm"},
      {{.target = "llvm -mtriple=riscv64-linux-gnu"}, "use x86_64-linux-gnu"},
      {{.runtime = "crt"}, "add --runtime-crt-system-lib=1"},
      {{.flags = {{"executor-aot-interface-api", "c"}}}, "interface-api=packed with unpacked-api=false"},
      {{.flags = {{"executor-aot-interface-api", "rust"}}}, "packed or c"},
      {{.target = "c -mcpu=cortex-m44"}, "did you mean 'cortex-m4'?"},
      {{.target = "c -march=rv32 -mcpu=cortex-m4"}, "give march alone"},
      {{.target = "cmsis-nn, llvm"}, "'cmsis-nn, c'"},
      {{.target = "c", .flags = {{"executor-aot-unpacked-api", "0"}}},
       "leave --executor-aot-unpacked-api out"},
      {{.target = "c", .flags = {{"executor-aot-workspace-byte-alignment", "24"}}}, "power of two"},
      {{.pools = {.workspace = "sram"}}, "use --target c"},
      {{.target = "c", .pools = {.workspace = "sram", .constant = "sram"}}, "more than one pool"},
      {{.target = "c", .pools = {.workspace = "sram", .workspace_limits = {"sram:8k"}}}, "number of bytes"},
      {{.target = "c", .pools = {.workspace = "sram", .pins = {"x:0:sran"}}}, "did you mean 'sram'?"},
      {{.pass_config = {"relay.FuseOps.maxdepth=1"}}, "did you mean 'relay.FuseOps.max_depth'?"},
      {{.pass_config = {"relay.FuseOps.max_depth=0"}}, "from 1 up"},
      {{.pass_config = {"ingot.winograd=maybe"}}, "true, false"},
      {{.pass_config = {"ingot.winograd"}}, "name=value"},
  };
  for (const auto& refusal : cases) EXPECT_ERROR(UserError, configure(refusal.first), refusal.second);
}

TEST(Configuration, SaysWhetherTheExecutorWasNamed) {
  EXPECT_FALSE(configure().is_executor_named);
  EXPECT_EQ(configure().executor.kind().name, "aot");
  EXPECT_TRUE(configure({.executor = "aot"}).is_executor_named);
  EXPECT_TRUE(configure({.flags = {{"executor-aot-link-params", "1"}}}).is_executor_named);
}

}  // namespace
}  // namespace ingot::target
