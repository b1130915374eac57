#include "emit/native/values.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "support/error.h"

namespace ingot::emit {
namespace {

using ir::DType;
using ir::Expr;
using ir::Op;
using llvm::Value;

struct DotIntrinsic {
  DType term;
  int lanes;
  int depth;
  std::string_view name;
  bool accumulates;
  bool multiplies = true;  ///< otherwise it adds up products of twice the terms' width
};

constexpr std::array<DotIntrinsic, 8> kDotIntrinsics = {{
    {DType::BF16, 16, 2, "llvm.x86.avx512bf16.dpbf16ps.512", true},
    {DType::U8, 16, 4, "llvm.x86.avx512.vpdpbusd.512", true},
    {DType::U8, 8, 4, "llvm.x86.avx512.vpdpbusd.256", true},
    {DType::I16, 16, 2, "llvm.x86.avx512.pmaddw.d.512", false},
    {DType::I16, 8, 2, "llvm.x86.avx2.pmadd.wd", false},
    {DType::I16, 4, 2, "llvm.x86.sse2.pmadd.wd", false},
    {DType::I8, 4, 4, "llvm.aarch64.neon.sdot", true},
    {DType::I8, 4, 2, "llvm.aarch64.neon.saddlp", false, false},
}};

llvm::Type* with_lanes(llvm::Type* element, int lanes) {
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

bool is_wide_index(const Expr& expr) {
  return expr.dtype() == DType::Index &&
         (expr.lanes() == 1 || !ir::range_of(DType::I32).contains(expr.bounds()));
}

}  // namespace

bool ValueEmitter::is_aarch64() const {
  return builder_.GetInsertBlock()->getModule()->getTargetTriple().starts_with("aarch64");
}

llvm::Type* ValueEmitter::element_type(DType dtype) const {
  if (dtype == DType::F32) return builder_.getFloatTy();
  if (dtype == DType::F64) return builder_.getDoubleTy();
  return builder_.getIntNTy(8 * ir::size_of(dtype));
}

llvm::Type* ValueEmitter::stored_type(ir::Type type) const {
  return with_lanes(element_type(type.dtype), type.lanes);
}

llvm::Type* ValueEmitter::type_of(const Expr& expr) const {
  if (expr.type().pointer) return builder_.getPtrTy();
  if (expr.dtype() == DType::Bool) return with_lanes(builder_.getInt1Ty(), expr.lanes());
  return stored_type(expr.dtype() == DType::Index && !is_wide_index(expr) ? expr.type().with(DType::I32)
                                                                          : expr.type());
}

llvm::BasicBlock* ValueEmitter::new_block() {
  return llvm::BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
}

llvm::AllocaInst* ValueEmitter::stack_slot(llvm::Type* type) {
  llvm::BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

void ValueEmitter::bind(const Expr& variable, Value* value) {
  slots_.erase(variable);  // a block that has ended may have used the name
  variables_[variable] =
      variable.dtype() == DType::Index ? builder_.CreateSExtOrTrunc(value, type_of(variable)) : value;
}

void ValueEmitter::bind_mutable(const Expr& variable, Value* initial) {
  slots_[variable] = stack_slot(type_of(variable));
  assign(variable, initial);
}

void ValueEmitter::assign(const Expr& variable, Value* value) {
  builder_.CreateStore(value, slots_.at(variable));
}

Value* ValueEmitter::emit(const Expr& expr) {
  if (const auto found = computed_.find(expr); found != computed_.end()) return found->second;
  Value* value = compute(expr);
  return computed_[expr] = value;
}

Value* ValueEmitter::compute(const Expr& expr) {
  switch (expr.op()) {
    case Op::Const: return constant(expr);
    case Op::Var:
      return slots_.contains(expr) ? builder_.CreateLoad(type_of(expr), slots_.at(expr))
                                   : variables_.at(expr);
    case Op::Cast: return convert(expr);
    case Op::Bitcast: return builder_.CreateBitCast(emit(expr.arg(0)), type_of(expr));
    case Op::Load: return load(expr);
    case Op::Offset: return address(expr.arg(0), expr.arg(1));
    case Op::Dot: return dot(expr);
    case Op::Fold: return fold(expr);
    case Op::Broadcast: {
      Value* scalar = emit(expr.arg(0));
      if (expr.dtype() == DType::Index) scalar = builder_.CreateTrunc(scalar, type_of(expr)->getScalarType());
      return builder_.CreateVectorSplat(expr.lanes(), scalar);
    }
    case Op::Ramp: return builder_.CreateStepVector(type_of(expr));
    case Op::Shuffle: {
      if (expr.args().size() == 2) return look_up(expr);
      std::vector<int> lanes;
      for (const Expr& lane : std::span(expr.args()).subspan(2))
        lanes.push_back(static_cast<int>(lane.attribute()));
      Value* first = emit(expr.arg(0));
      return builder_.CreateShuffleVector(first, emit(expr.arg(1)), lanes);
    }
    default: return lanewise(expr);
  }
}

Value* ValueEmitter::constant(const Expr& expr) {
  if (expr.dtype() == DType::F16 || expr.dtype() == DType::BF16)
    return constant(ir::bitcast(DType::U16, expr));
  if (const std::optional<double> real = expr.as_float()) return llvm::ConstantFP::get(type_of(expr), *real);
  return llvm::ConstantInt::get(type_of(expr), expr.attribute(), ir::is_signed(expr.dtype()));
}

Value* ValueEmitter::lanewise(const Expr& expr) {
  const DType dtype = expr.args().back().dtype();
  const bool wide = is_wide_index(expr) || std::ranges::any_of(expr.args(), is_wide_index);
  llvm::Type* index_type = with_lanes(builder_.getIntNTy(wide ? 64 : 32), expr.lanes());
  std::vector<Value*> args;
  for (const Expr& arg : expr.args()) {
    args.push_back(arg.dtype() == DType::Index ? builder_.CreateSExt(emit(arg), index_type) : emit(arg));
  }
  const auto call = [&](llvm::Intrinsic::ID id) {
    return builder_.CreateIntrinsic(id, {args[0]->getType()}, args);
  };
  const bool real = ir::is_float(dtype);
  const auto value = [&]() -> Value* {
    switch (expr.op()) {
      case Op::Fma: return call(llvm::Intrinsic::fma);
      case Op::Sqrt: return call(llvm::Intrinsic::sqrt);
      case Op::Floor: return call(llvm::Intrinsic::floor);
      case Op::Ceil: return call(llvm::Intrinsic::ceil);
      case Op::Round: return call(llvm::Intrinsic::roundeven);
      case Op::Neg: return real ? builder_.CreateFNeg(args[0]) : builder_.CreateNeg(args[0]);
      case Op::Not: return builder_.CreateNot(args[0]);
      case Op::Select: return builder_.CreateSelect(args[0], args[1], args[2]);
      case Op::Abs:
        if (real) return call(llvm::Intrinsic::fabs);
        return ir::is_unsigned(dtype)
                   ? args[0]
                   : builder_.CreateBinaryIntrinsic(llvm::Intrinsic::abs, args[0], builder_.getFalse());
      case Op::Div:
      case Op::Rem:
        if (dtype == DType::Index) return divide_indices(expr, args[0], args[1]);
        [[fallthrough]];
      default:
        if (args.size() != 2) bug("{} was not legalised", ir::name_of(expr.op()));
        return combine(expr.op(), dtype, args[0], args[1]);
    }
  }();
  return expr.dtype() == DType::Index && !expr.type().pointer ? builder_.CreateTrunc(value, type_of(expr))
                                                              : value;
}

Value* ValueEmitter::combine_floats(Op op, Value* a, Value* b) {
  switch (op) {
    case Op::Add: return builder_.CreateFAdd(a, b);
    case Op::Sub: return builder_.CreateFSub(a, b);
    case Op::Mul: return builder_.CreateFMul(a, b);
    case Op::Div: return builder_.CreateFDiv(a, b);
    case Op::Eq: return builder_.CreateFCmpOEQ(a, b);
    case Op::Lt: return builder_.CreateFCmpOLT(a, b);
    case Op::Le: return builder_.CreateFCmpOLE(a, b);
    case Op::Min:
    case Op::Max: {
      if (is_aarch64()) return op == Op::Min ? builder_.CreateMinimum(a, b) : builder_.CreateMaximum(a, b);
      // One x86 instruction, which gives `a` if either is NaN. The second Select folds away when `b` is
      // constant.
      Value* beats = op == Op::Min ? builder_.CreateFCmpOLT(b, a) : builder_.CreateFCmpOGT(b, a);
      Value* extreme = builder_.CreateSelect(beats, b, a);
      return builder_.CreateSelect(builder_.CreateFCmpUNO(b, b), b, extreme);
    }
    default: bug("{} was not legalised", ir::name_of(op));
  }
}

Value* ValueEmitter::combine(Op op, DType dtype, Value* a, Value* b) {
  if (ir::is_float(dtype)) return combine_floats(op, a, b);
  const bool sign = ir::is_signed(dtype);
  // Lanes that are masked off can exceed an Index's bounds, so only scalars promise not to overflow.
  const bool exact = dtype == DType::Index && !a->getType()->isVectorTy();
  switch (op) {
    case Op::Add: return builder_.CreateAdd(a, b, "", false, exact);
    case Op::Sub: return builder_.CreateSub(a, b, "", false, exact);
    case Op::Mul: return builder_.CreateMul(a, b, "", false, exact);
    case Op::Div: return sign ? builder_.CreateSDiv(a, b) : builder_.CreateUDiv(a, b);
    case Op::Rem: return sign ? builder_.CreateSRem(a, b) : builder_.CreateURem(a, b);
    case Op::Min:
      return builder_.CreateBinaryIntrinsic(sign ? llvm::Intrinsic::smin : llvm::Intrinsic::umin, a, b);
    case Op::Max:
      return builder_.CreateBinaryIntrinsic(sign ? llvm::Intrinsic::smax : llvm::Intrinsic::umax, a, b);
    case Op::Eq: return builder_.CreateICmpEQ(a, b);
    case Op::Lt: return sign ? builder_.CreateICmpSLT(a, b) : builder_.CreateICmpULT(a, b);
    case Op::Le: return sign ? builder_.CreateICmpSLE(a, b) : builder_.CreateICmpULE(a, b);
    case Op::And: return builder_.CreateAnd(a, b);
    case Op::Or: return builder_.CreateOr(a, b);
    case Op::Xor: return builder_.CreateXor(a, b);
    case Op::Shl: return builder_.CreateShl(a, b);
    case Op::Shr: return sign ? builder_.CreateAShr(a, b) : builder_.CreateLShr(a, b);
    default: bug("{} was not legalised", ir::name_of(op));
  }
}

Value* ValueEmitter::divide_indices(const Expr& expr, Value* a, Value* b) {
  Value* zero = llvm::Constant::getNullValue(a->getType());
  Value* by_zero = expr.arg(1).is_const() ? builder_.getFalse() : builder_.CreateICmpEQ(b, zero);
  if (!expr.arg(1).is_const()) b = builder_.CreateSelect(by_zero, llvm::ConstantInt::get(b->getType(), 1), b);
  Value* result = nullptr;
  if (expr.arg(0).bounds().min >= 0 && expr.arg(1).bounds().min >= 0) {
    result = expr.op() == Op::Div ? builder_.CreateUDiv(a, b) : builder_.CreateURem(a, b);
  } else {
    Value* rest = builder_.CreateSRem(a, b);
    Value* inexact = builder_.CreateICmpNE(rest, zero);
    Value* rounded_up =
        builder_.CreateAnd(inexact, builder_.CreateICmpSLT(builder_.CreateXor(rest, b), zero));
    Value* truncated = builder_.CreateSDiv(a, b);
    Value* quotient = builder_.CreateAdd(truncated, builder_.CreateSExt(rounded_up, a->getType()));
    result = expr.op() == Op::Div ? quotient : builder_.CreateSub(a, builder_.CreateMul(quotient, b));
  }
  return expr.arg(1).is_const() ? result : builder_.CreateSelect(by_zero, zero, result);
}

Value* ValueEmitter::convert(const Expr& expr) {
  const DType from = expr.arg(0).dtype();
  Value* value = emit(expr.arg(0));
  if (expr.dtype() == DType::Bool) return builder_.CreateIsNotNull(value);
  if (expr.dtype() == DType::BF16) return round_to_bfloat16(value, expr.lanes());
  llvm::Type* type = type_of(expr);
  const auto opcode =
      llvm::CastInst::getCastOpcode(value, ir::is_signed(from), type, ir::is_signed(expr.dtype()));
  return builder_.CreateCast(opcode, value, type);
}

Value* ValueEmitter::round_to_bfloat16(Value* singles, int lanes) {
  constexpr int kLanes = 16;
  Value* all = builder_.CreateShuffleVector(singles, llvm::createSequentialMask(0, lanes, kLanes - lanes));
  Value* rounded = builder_.CreateIntrinsic(
      llvm::Function::lookupIntrinsicID("llvm.x86.avx512bf16.cvtneps2bf16.512"), {}, {all});
  return builder_.CreateShuffleVector(builder_.CreateBitCast(rounded, stored_type({DType::BF16, kLanes})),
                                      llvm::createSequentialMask(0, lanes, 0));
}

Value* ValueEmitter::address(const Expr& pointer, const Expr& index) {
  // Not `inbounds`: masked accesses and prefetches point outside. The constant comes last, as a displacement.
  if (index.op() == Op::Add && index.lanes() == 1 && index.arg(1).is_const()) {
    return builder_.CreateGEP(element_type(pointer.dtype()), address(pointer, index.arg(0)),
                              emit(index.arg(1)));
  }
  Value* base = emit(pointer);
  return builder_.CreateGEP(element_type(pointer.dtype()), base, emit(index));
}

Value* ValueEmitter::lane_mask(const Expr& mask, int lanes) { return emit(ir::broadcast(mask, lanes)); }

Value* ValueEmitter::load(const Expr& expr) {
  const Expr& mask = expr.arg(2);
  llvm::Type* type = stored_type(expr.type());
  const llvm::Align alignment(ir::size_of(expr.dtype()));
  Value* place = address(expr.arg(0), expr.arg(1));
  Value* zeros = llvm::Constant::getNullValue(type);
  Value* value = nullptr;
  if (expr.arg(1).lanes() > 1) {
    value = builder_.CreateMaskedGather(type, place, alignment, lane_mask(mask, expr.lanes()), zeros);
  } else if (mask.lanes() > 1) {
    value = builder_.CreateMaskedLoad(type, place, alignment, emit(mask), zeros);
  } else {
    if (!mask.is(1)) {
      // Choosing an address needs no branch and no mask register.
      llvm::Module& module = *builder_.GetInsertBlock()->getModule();
      llvm::Type* block = llvm::ArrayType::get(builder_.getInt8Ty(), 64);
      Value* nothing = module.getOrInsertGlobal("zeros", block, [&] {
        auto* global = new llvm::GlobalVariable(module, block, true, llvm::GlobalValue::PrivateLinkage,
                                                llvm::Constant::getNullValue(block), "zeros");
        global->setAlignment(llvm::Align(64));
        return global;
      });
      // Frozen, or LLVM would turn this back into a branch around the load.
      place = builder_.CreateFreeze(builder_.CreateSelect(emit(mask), place, nothing));
    }
    value = builder_.CreateAlignedLoad(type, place, alignment);
  }
  return expr.dtype() == DType::Bool ? builder_.CreateIsNotNull(value) : value;
}

void ValueEmitter::store(const Expr& pointer, const Expr& index, const Expr& value, const Expr& mask) {
  const llvm::Align alignment(ir::size_of(value.dtype()));
  Value* stored = emit(value);
  if (value.dtype() == DType::Bool) stored = builder_.CreateZExt(stored, stored_type(value.type()));
  Value* place = address(pointer, index);
  if (index.lanes() > 1) {
    builder_.CreateMaskedScatter(stored, place, alignment, lane_mask(mask, value.lanes()));
  } else if (mask.lanes() > 1) {
    builder_.CreateMaskedStore(stored, place, alignment, emit(mask));
  } else if (mask.is(1)) {
    builder_.CreateAlignedStore(stored, place, alignment);
  } else {
    llvm::BasicBlock* active = new_block();
    llvm::BasicBlock* after = new_block();
    builder_.CreateCondBr(emit(mask), active, after);
    builder_.SetInsertPoint(active);
    builder_.CreateAlignedStore(stored, place, alignment);
    builder_.CreateBr(after);
    builder_.SetInsertPoint(after);
  }
}

// Each permutation covers half of the table.
Value* ValueEmitter::look_up(const Expr& expr) {
  constexpr int kRegister = 64;
  const auto part = [&](Value* vector, int first, int count, int padding = 0) {
    return builder_.CreateShuffleVector(vector, llvm::createSequentialMask(first, count, padding));
  };
  const Expr& pointer = expr.arg(0).arg(0);
  Value* keys = part(emit(expr.arg(1)), 0, expr.lanes(), kRegister - expr.lanes());
  const auto half = [&](int first) {
    const auto quarter = [&](int at) { return emit(ir::load(pointer, at, kRegister)); };
    return builder_.CreateIntrinsic(keys->getType(),
                                    llvm::Function::lookupIntrinsicID("llvm.x86.avx512.vpermi2var.qi.512"),
                                    {quarter(first), keys, quarter(first + kRegister)});
  };
  Value* lower = half(0);
  Value* upper = half(2 * kRegister);
  return part(builder_.CreateSelect(builder_.CreateIsNeg(keys), upper, lower), 0, expr.lanes());
}

Value* ValueEmitter::dot(const Expr& expr) {
  const auto* row = std::ranges::find_if(kDotIntrinsics, [&](const DotIntrinsic& intrinsic) {
    return intrinsic.term == expr.arg(1).dtype() && intrinsic.lanes == expr.lanes() &&
           intrinsic.lanes * intrinsic.depth == expr.arg(1).lanes();
  });
  if (row == kDotIntrinsics.end()) bug("no instruction for a dot of {}", ir::to_string(expr.arg(1).type()));
  const llvm::Intrinsic::ID id = llvm::Function::lookupIntrinsicID(row->name);
  Value* total = emit(expr.arg(0));
  Value* terms = emit(expr.arg(1));
  std::vector<Value*> args = {terms, emit(expr.arg(2))};
  if (!row->multiplies) {
    llvm::Type* wide = terms->getType()->getExtendedType();
    for (Value*& arg : args) arg = builder_.CreateSExt(arg, wide);
    args = {builder_.CreateMul(args[0], args[1])};
  }
  if (row->accumulates) args.insert(args.begin(), total);
  if (!llvm::Intrinsic::isOverloaded(id)) {
    llvm::FunctionType* type = llvm::Intrinsic::getType(builder_.getContext(), id);
    for (unsigned i = 0; i < args.size(); ++i)
      args[i] = builder_.CreateBitCast(args[i], type->getParamType(i));
  }
  Value* result = builder_.CreateIntrinsic(total->getType(), id, args);
  return row->accumulates ? result : builder_.CreateAdd(total, result);
}

Value* ValueEmitter::fold(const Expr& expr) {
  Value* vector = emit(expr.arg(0));
  // LLVM 19 turns a sum by halves of eight byte products into a vpdpbusd, and drops four of them.
  const bool by_pairs = ir::is_integer(expr.dtype());
  for (int half = expr.arg(0).lanes() / 2; half > 0; half /= 2) {
    const auto part = [&](int side) {
      std::vector<int> lanes(half);
      for (int i = 0; i < half; ++i) lanes[i] = by_pairs ? 2 * i + side : i + side * half;
      return builder_.CreateShuffleVector(vector, lanes);
    };
    Value* low = part(0);
    vector = combine(static_cast<Op>(expr.attribute()), expr.dtype(), low, part(1));
  }
  return builder_.CreateExtractElement(vector, uint64_t{0});
}

}  // namespace ingot::emit
