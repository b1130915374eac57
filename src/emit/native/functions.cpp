#include "emit/native/functions.h"

#include <llvm/IR/Module.h>

#include <algorithm>

#include "emit/native/values.h"
#include "ingot/abi.h"
#include "ingot/offload.h"
#include "support/error.h"

namespace ingot::emit {
namespace {

using ir::Expr;
using llvm::Value;

llvm::Function* declare_kernel(llvm::Module& module, const std::string& name) {
  llvm::IRBuilder<> types(module.getContext());
  llvm::Type* index = types.getInt64Ty();
  auto* kernel =
      llvm::cast<llvm::Function>(module
                                     .getOrInsertFunction(name, types.getVoidTy(), types.getPtrTy(),
                                                          types.getPtrTy(), index, index, index, index)
                                     .getCallee());
  kernel->setVisibility(llvm::GlobalValue::HiddenVisibility);
  return kernel;
}

/// Holds the address of an Extern's function. It is weak, since each module that needs it defines it.
llvm::Constant* extern_pointer(llvm::Module& module, const std::string& function) {
  auto* type = llvm::PointerType::getUnqual(module.getContext());
  auto* pointer =
      llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal(INGOT_EXTERN_PREFIX + function, type));
  pointer->setInitializer(llvm::ConstantPointerNull::get(type));
  pointer->setLinkage(llvm::GlobalValue::WeakAnyLinkage);
  pointer->setVisibility(llvm::GlobalValue::ProtectedVisibility);
  return pointer;
}

class FunctionEmitter {
 public:
  explicit FunctionEmitter(llvm::Function& function)
      : function_(function),
        builder_(llvm::BasicBlock::Create(function.getContext(), "", &function)),
        values_(builder_) {}

  void emit_kernel(const ir::Function& kernel) {
    const ir::KernelFrame& frame = ir::kernel_frame();
    unsigned position = 1;
    for (const Expr& variable :
         {frame.scratch, frame.row_begin, frame.row_end, frame.channel_begin, frame.channel_end}) {
      values_.bind(variable, function_.getArg(position++));
    }
    bind_array(kernel.parameters, function_.getArg(0));  // planned scratch among them replaces the thread's
    emit(kernel.body);
    builder_.CreateRetVoid();
  }

  void emit_host(const ir::Program& program) {
    const std::span<const Expr> parameters = program.host.parameters;
    bind_array(parameters.first(program.input_count), function_.getArg(0));
    bind_array(parameters.subspan(program.input_count, program.output_count), function_.getArg(1));
    values_.bind(parameters.end()[-2], function_.getArg(2));
    values_.bind(parameters.back(), function_.getArg(3));
    if (program.dimensions.defined())
      values_.bind(program.dimensions, context_field(offsetof(ingot_context, dimensions)));
    if (program.state.defined()) values_.bind(program.state, context_field(offsetof(ingot_context, state)));
    size_t most_arguments = 0;
    for (const ir::Function& kernel : program.kernels)
      most_arguments = std::max(most_arguments, kernel.parameters.size());
    arguments_ = values_.stack_slot(llvm::ArrayType::get(builder_.getPtrTy(), most_arguments));
    split_ = values_.stack_slot(llvm::ArrayType::get(builder_.getInt64Ty(), 6));
    emit(program.host.body);
    builder_.CreateRet(builder_.getInt32(0));
  }

  void operator()(const ir::Let& let) {
    Value* value = values_.emit(let.value);
    let.is_mutable ? values_.bind_mutable(let.variable, value) : values_.bind(let.variable, value);
  }

  void operator()(const ir::Assign& assign) { values_.assign(assign.variable, values_.emit(assign.value)); }

  void operator()(const ir::Store& store) {
    values_.store(store.pointer, store.index, store.value, store.mask);
  }

  void operator()(const ir::Prefetch& prefetch) {
    Value* for_reading = builder_.getInt32(0);
    Value* into_l2 = builder_.getInt32(2);
    Value* data = builder_.getInt32(1);
    builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                             {values_.emit(prefetch.pointer), for_reading, into_l2, data});
  }

  void operator()(const ir::DotLoop&) { bug("a DotLoop is for target c"); }

  void operator()(const ir::For& loop) {
    Value* begin = values_.emit(loop.begin);
    Value* end = values_.emit(loop.end);
    llvm::BasicBlock* before = builder_.GetInsertBlock();
    llvm::BasicBlock* body = values_.new_block();
    llvm::BasicBlock* after = values_.new_block();
    builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), body, after);
    builder_.SetInsertPoint(body);
    llvm::PHINode* index = builder_.CreatePHI(begin->getType(), 2);
    values_.bind(loop.variable, index);
    if (!loop.condition.is(1)) {
      llvm::BasicBlock* going_on = values_.new_block();
      builder_.CreateCondBr(values_.emit(loop.condition), going_on, after);
      builder_.SetInsertPoint(going_on);
    }
    emit(loop.body);
    Value* next = builder_.CreateNSWAdd(index, builder_.getInt64(loop.step));
    index->addIncoming(begin, before);
    index->addIncoming(next, builder_.GetInsertBlock());
    builder_.CreateCondBr(builder_.CreateICmpSLT(next, end), body, after);
    builder_.SetInsertPoint(after);
  }

  void operator()(const ir::If& branch) {
    llvm::BasicBlock* then = values_.new_block();
    llvm::BasicBlock* otherwise = values_.new_block();
    llvm::BasicBlock* after = values_.new_block();
    builder_.CreateCondBr(values_.emit(branch.condition), then, otherwise);
    for (const auto& [start, block] : {std::pair(then, &branch.then), {otherwise, &branch.otherwise}}) {
      builder_.SetInsertPoint(start);
      emit(*block);
      builder_.CreateBr(after);
    }
    builder_.SetInsertPoint(after);
  }

  void operator()(const ir::Launch& launch) {
    const ir::Split& split = launch.split;
    fill_array(arguments_, launch.arguments);
    fill_array(split_, {split.rows, split.row_granule, split.channels, split.channel_granule,
                        split.by_channels ? 1 : 0, split.max_threads});
    llvm::Type* pointer = builder_.getPtrTy();
    auto* type = llvm::FunctionType::get(builder_.getVoidTy(),
                                         {pointer, builder_.getInt64Ty(), pointer, pointer, pointer}, false);
    Value* kernel = declare_kernel(*function_.getParent(), launch.kernel);
    builder_.CreateCall(type, context_field(offsetof(ingot_context, parallel_for)),
                        {context(), builder_.getInt64(launch.step), kernel, arguments_, split_});
  }

  void operator()(const ir::Reserve& reserve) {
    llvm::Type* pointer = builder_.getPtrTy();
    auto* type =
        llvm::FunctionType::get(pointer, {pointer, builder_.getInt64Ty(), builder_.getInt64Ty()}, false);
    Value* bytes = values_.emit(reserve.bytes);
    Value* block = builder_.CreateCall(type, context_field(offsetof(ingot_context, reserve)),
                                       {context(), builder_.getInt64(reserve.slot), bytes});
    fail_unless(builder_.CreateIsNotNull(block), reserve.error);
    values_.assign(reserve.variable, block);
  }

  void operator()(const ir::Assert& assertion) {
    fail_unless(values_.emit(assertion.condition), assertion.error);
  }

  void operator()(const ir::Call& call) {
    llvm::PointerType* pointer = builder_.getPtrTy();
    Value* null = llvm::ConstantPointerNull::get(pointer);
    std::vector<Value*> shapes;
    const auto pass = [&](const std::vector<ir::Call::Array>& arrays) {
      std::vector<Value*> pointers;
      for (const auto& [data, shape] : arrays) {
        pointers.push_back(data.defined() ? values_.emit(data) : null);
        std::vector<Value*> numbers = {builder_.getInt64(shape.size())};
        for (const Expr& extent : shape) numbers.push_back(values_.emit(extent));
        shapes.push_back(array_of(numbers));
      }
      return array_of(pointers);
    };
    Value* inputs = pass(call.inputs);
    Value* outputs = pass(call.outputs);
    shapes.push_back(null);
    auto* type = llvm::FunctionType::get(builder_.getInt32Ty(), {pointer, pointer, pointer}, false);
    Value* callee = builder_.CreateLoad(pointer, extern_pointer(*function_.getParent(), call.function));
    Value* status = builder_.CreateCall(type, callee, {inputs, outputs, array_of(shapes)});
    if (!call.failed.defined()) return;
    llvm::Type* word = values_.type_of(ir::int_const(call.failed.dtype(), 0));
    Value* failed = builder_.CreateZExt(builder_.CreateIsNotNull(status), word);
    builder_.CreateStore(failed, values_.emit(call.failed));
  }

 private:
  Value* context() const { return function_.getArg(4); }
  Value* context_field(size_t offset) {
    return builder_.CreateLoad(builder_.getPtrTy(), slot_of(context(), offset / sizeof(void*)));
  }

  void fail_unless(Value* condition, int error) {
    llvm::BasicBlock* failed = values_.new_block();
    llvm::BasicBlock* held = values_.new_block();
    builder_.CreateCondBr(condition, held, failed);
    builder_.SetInsertPoint(failed);
    builder_.CreateRet(builder_.getInt32(1 + error));
    builder_.SetInsertPoint(held);
  }

  void emit(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) {
      values_.begin_statement();
      ir::visit(stmt, *this);
    }
  }

  // Pointers and indices both take eight bytes.
  Value* slot_of(Value* array, size_t position) {
    return builder_.CreateConstGEP1_64(builder_.getInt64Ty(), array, position);
  }

  void bind_array(std::span<const Expr> variables, Value* array) {
    for (size_t i = 0; i < variables.size(); ++i) {
      values_.bind(variables[i], builder_.CreateLoad(values_.type_of(variables[i]), slot_of(array, i)));
    }
  }

  void fill_array(Value* array, const std::vector<Expr>& elements) {
    for (size_t i = 0; i < elements.size(); ++i) {
      Value* element = values_.emit(elements[i]);
      builder_.CreateStore(element, slot_of(array, i));
    }
  }

  Value* array_of(const std::vector<Value*>& elements) {
    Value* array = values_.stack_slot(llvm::ArrayType::get(builder_.getInt64Ty(), elements.size()));
    for (size_t i = 0; i < elements.size(); ++i) builder_.CreateStore(elements[i], slot_of(array, i));
    return array;
  }

  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  ValueEmitter values_;
  Value* arguments_ = nullptr;
  Value* split_ = nullptr;
};

}  // namespace

void add_kernel(llvm::Module& module, const ir::Function& kernel) {
  FunctionEmitter(*declare_kernel(module, kernel.name)).emit_kernel(kernel);
}

void add_host(llvm::Module& module, const ir::Program& program) {
  llvm::IRBuilder<> types(module.getContext());
  auto* type =
      llvm::FunctionType::get(types.getInt32Ty(), std::vector<llvm::Type*>(5, types.getPtrTy()), false);
  llvm::Function* host =
      llvm::Function::Create(type, llvm::GlobalValue::ExternalLinkage, program.host.name, module);
  // It is one long block of stores and calls, which gains nothing and would take quadratic time.
  host->addFnAttr(llvm::Attribute::OptimizeNone);
  host->addFnAttr(llvm::Attribute::NoInline);
  FunctionEmitter(*host).emit_host(program);
}

}  // namespace ingot::emit
