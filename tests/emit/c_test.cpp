// Random Exprs go through the emitter and a C compiler, and must agree with constant folding.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

#include "emit/c/emit.h"
#include "emit/legalize.h"
#include "ir/rewrite.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"

namespace ingot::emit::c {
namespace {

using namespace ir;

const Expr kBytes = variable("bytes", Type::pointer_to(DType::U8));
const std::vector<DType> kTypes = {DType::Bool, DType::I8,  DType::I16, DType::I32, DType::I64, DType::U8,
                                   DType::U16,  DType::U32, DType::U64, DType::F32, DType::F64};

Expr typed(DType dtype, int64_t slot) {
  return make(Op::Offset, Type::pointer_to(dtype), {kBytes, 8 * slot});
}

/// Leaves are loads from slots of eight bytes, so that nothing folds before it is emitted.
class RandomExprs {
 public:
  Expr generate(DType dtype, int depth) {
    if (depth == 0) return below(4) == 0 ? constant(dtype) : leaf(constant(dtype));
    const auto operand = [&](DType type) { return generate(type, below(depth)); };
    const DType other = kTypes[below(std::ssize(kTypes))];
    const Expr a = operand(dtype);
    const Expr b = below(8) == 0 ? a : operand(dtype);
    if (below(6) == 0) return cast(dtype, operand(other));
    if (below(6) == 0) return select(operand(DType::Bool), a, b);
    if (below(8) == 0) return cast(dtype, index(depth));
    if (dtype == DType::Bool && below(2) == 0) {
      const Expr left = operand(other);
      return make(pick({Op::Eq, Op::Lt, Op::Le}), dtype, {left, operand(other)});
    }
    if (dtype == DType::Bool)
      return below(4) == 0 ? ~a : apply(pick({Op::And, Op::Or, Op::Xor, Op::Max}), {a, b});
    if (below(5) == 0) return apply(pick({Op::Neg, Op::Abs, is_float(dtype) ? Op::Floor : Op::Not}), {a});
    if (is_float(dtype) || below(2) == 0)
      return apply(pick({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max}), {a, b});
    if (below(3) == 0) return apply(pick({Op::Shl, Op::Shr}), {a, b & (8 * size_of(dtype) - 1)});
    return apply(pick({Op::Rem, Op::And, Op::Or, Op::Xor}), {a, b});
  }

  Bindings values;
  Block stores;  ///< which fill the slots

 private:
  int below(int64_t limit) { return static_cast<int>(random_() % limit); }
  Op pick(std::initializer_list<Op> ops) { return ops.begin()[below(std::ssize(ops))]; }

  Expr constant(DType dtype) {
    const std::vector<Expr> special = {lowest(dtype),
                                       highest(dtype),
                                       int_const(dtype, 0),
                                       int_const(dtype, -1),
                                       float_const(dtype, std::nan("")),
                                       float_const(dtype, below(2000) / 7.0 - 99)};
    return below(2) == 0 ? special[below(6)] : int_const(dtype, static_cast<int64_t>(random_()) >> below(64));
  }

  Expr leaf(const Expr& value) {
    const Expr pointer = typed(value.dtype(), std::ssize(stores));
    stores.emplace_back(Store{pointer, 0, value, bool_const(true)});
    values[load(pointer, 0)] = value;
    return load(pointer, 0);
  }

  /// Of either sign, and at times too large for 32 bits.
  Expr index(int depth) {
    const Expr x = cast(DType::Index, generate(below(2) == 0 ? DType::I8 : DType::I32, depth - 1));
    const Expr sum =
        x * (below(9) - 4) - cast(DType::Index, generate(DType::U8, 0)) * below(4) + (below(9) - 4);
    const int divisor = 1 + below(8);
    return below(3) == 0 ? clamp(sum, -99, 99) : below(2) == 0 ? sum / divisor : sum % divisor;
  }

  std::mt19937_64 random_{1};
};

Function kernel(std::string name, Block body) {
  Function function{std::move(name), {kBytes}, std::move(body)};
  legalize(function, {.is_c = true});
  return function;
}

Function host(Block body) { return {"host", {kBytes}, std::move(body)}; }

/// How the build or the run failed, if one did.
std::string failure_of(const Source& source, const std::string& compiler) {
  const TemporaryFolder folder;
  const std::string main = R"(#include <stdio.h>
    static uint64_t slots[1000];
    int main(void) { int status = run_model((uint8_t*)slots); printf("%d", status); return status != 0; }
)";
  folder.write({{"kernels.c", source.kernels}, {"host.c", source.host + main}});
  std::vector<std::string> command = split(
      "-std=c99 -Wall -Wextra -pedantic -Werror -fsanitize=undefined,float-cast-overflow "
      "-fno-sanitize-recover=all kernels.c host.c",
      ' ');
  command.insert(command.begin(), find_program(compiler).value());
  const std::string failure = run_program(command, folder.path()).failure;
  return failure.empty() ? run_program({"./a.out"}, folder.path()).failure : failure;
}

class EmitC : public testing::TestWithParam<std::string> {};

TEST_P(EmitC, RandomExprsAgreeWithFolding) {
  constexpr int kCount = 1200;
  RandomExprs random;
  std::vector<Expr> exprs;
  Program program{.host = host({})};
  Block& steps = program.host.body;
  for (int i = 0; i < kCount; ++i) {
    random.stores.clear();
    const Expr& expr = exprs.emplace_back(random.generate(kTypes[i % kTypes.size()], 4));
    const Expr result = typed(expr.dtype(), std::ssize(random.stores));
    random.stores.emplace_back(Store{result, 0, expr, bool_const(true)});
    const Expr found = load(result, 0);
    const Expr wanted = substitute(expr, random.values);
    ASSERT_TRUE(wanted.is_const());
    const bool is_nan = std::isnan(wanted.as_float().value_or(0));
    const Expr agrees = is_nan ? not_equal(found, found) : equal(found, wanted);
    random.stores.emplace_back(Store{kBytes, 0, cast(DType::U8, agrees), bool_const(true)});
    program.kernels.push_back(kernel(fmt::format("case{}", i), random.stores));
    steps.emplace_back(Launch{0, program.kernels.back().name, {kBytes}});
    steps.emplace_back(Assert{equal(load(kBytes, 0), 1), i});
  }
  const std::string failure = failure_of(emit(program, "", {{}}), GetParam());
  const std::optional<int64_t> status = parse_integer(failure.substr(failure.rfind('\n') + 1));
  EXPECT_TRUE(failure.empty()) << failure << '\n' << (status ? to_string(exprs.at(*status - 1)) : "");
}

TEST_P(EmitC, CallsOfDifferentSizesShareAKernelAndMasksGuard) {
  const KernelFrame& frame = kernel_frame();
  const Expr row = variable("row", DType::Index);
  const Expr unused = variable("unused", DType::U8);
  const Expr far = offset(kBytes, select(row < 2, 0, 1 << 30));
  const Block body = {Let{unused, int_const(DType::U8, 0), true}, Assign{unused, load(kBytes, row)},
                      Store{kBytes, row, load(kBytes, row) + load(far, 7, 1, row < 2) + 1, bool_const(true)},
                      Store{far, 6, int_const(DType::U8, 9), row < 2}};
  Block steps = {Launch{0, "count", {kBytes}, {.rows = 4}}, Launch{1, "count", {kBytes}, {.rows = 3}}};
  for (int i = 0; const int wanted : {2, 2, 2, 1, 0, 0, 9}) {
    steps.emplace_back(Assert{equal(load(kBytes, i), wanted), i});
    ++i;
  }
  const Program program{{kernel("count", {For{row, frame.row_begin, frame.row_end, 1, body}})}, host(steps)};
  const Source source = emit(program, "", {{"first"}, {"second"}});
  EXPECT_THAT(source.kernels, testing::HasSubstr("/* first */\n/* second */\nvoid count("));
  EXPECT_EQ(failure_of(source, GetParam()), "");
}

INSTANTIATE_TEST_SUITE_P(Compilers, EmitC, testing::Values("gcc", "clang-19"));

}  // namespace
}  // namespace ingot::emit::c
