#include "emit/native/native.h"

#include <llvm-c/Target.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <mutex>

#include "emit/native/functions.h"
#include "support/error.h"
#include "support/parallel.h"

namespace ingot::emit {
namespace {

/// Kernels arrive vectorised and unrolled. They need only registers, and index arithmetic out of their loops.
constexpr std::string_view kPipeline =
    "function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse)";

/// Modules compile side by side. Their number does not depend on the machine, so neither does the result.
constexpr size_t kKernelsPerModule = 4;

std::unique_ptr<llvm::TargetMachine> make_machine(const target::Target& target) {
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  });
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(target.triple, error);
  if (backend == nullptr) bug("{}", error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.UseInitArray = true;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      target.triple, target.base_cpu, target.llvm_features(), options, llvm::Reloc::PIC_));
}

void optimize(llvm::Module& module, llvm::TargetMachine& machine, const target::Target& target) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.addFnAttr(llvm::Attribute::NoUnwind);
    function.addFnAttr("no-builtins");
    function.addFnAttr("tune-cpu", target.tune_cpu);
    function.addFnAttr("prefer-vector-width", std::to_string(target.vector_bits));
  }
  std::string faults;
  llvm::raw_string_ostream stream(faults);
  if (llvm::verifyModule(module, &stream)) bug("LLVM rejects the generated code: {}", faults);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPipeline));
  passes.run(module, modules);
}

std::string generate(llvm::Module& module, llvm::TargetMachine& machine, llvm::CodeGenFileType kind) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  INGOT_CHECK(!machine.addPassesToEmitFile(passes, stream, nullptr, kind));
  passes.run(module);
  return bytes.str().str();
}

}  // namespace

NativeCode compile_native(const ir::Program& program, const target::Target& target, Listings listings,
                          Progress& progress, const Exports& exports) {
  const size_t count = (program.kernels.size() + kKernelsPerModule - 1) / kKernelsPerModule + 1;
  std::vector<std::string> objects(count);
  std::vector<std::string> llvm_texts(count);
  std::vector<std::string> assembly_texts(count);
  progress.stage("generating machine code", count);
  parallel_for(count, [&](size_t part) {
    const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
    llvm::LLVMContext context;
    llvm::Module module("ingot", context);
    module.setTargetTriple(target.triple);
    module.setDataLayout(machine->createDataLayout());
    if (part + 1 == count) add_exports(module, program, exports);
    for (size_t i = part * kKernelsPerModule;
         i < std::min((part + 1) * kKernelsPerModule, program.kernels.size()); ++i) {
      add_kernel(module, program.kernels[i]);
    }
    optimize(module, *machine, target);
    if (listings.llvm) llvm::raw_string_ostream(llvm_texts[part]) << module;
    if (listings.assembly) {
      assembly_texts[part] =
          generate(*llvm::CloneModule(module), *machine, llvm::CodeGenFileType::AssemblyFile);
    }
    objects[part] = generate(module, *machine, llvm::CodeGenFileType::ObjectFile);
    progress.advance();
  });
  return {std::move(objects), llvm::join(llvm_texts, ""), llvm::join(assembly_texts, "")};
}

std::string compile_glue(const std::string& text, const target::Target& full) {
  target::Target target = full;
  target.features.clear();
  const std::unique_ptr<llvm::TargetMachine> machine = make_machine(target);
  llvm::LLVMContext context;
  llvm::Module module("ingot", context);
  module.setTargetTriple(target.triple);
  module.setDataLayout(machine->createDataLayout());
  llvm::SMDiagnostic fault;
  if (llvm::parseAssemblyInto({text, "ingot"}, &module, nullptr, fault)) {
    bug("{}: {}", fault.getMessage().str(), fault.getLineContents().str());
  }
  optimize(module, *machine, target);
  return generate(module, *machine, llvm::CodeGenFileType::ObjectFile);
}

}  // namespace ingot::emit
