// TVM's packed ABI, as an adapter around functions of ingot/abi.h. It needs no library: threads and the last
// error are reached through two pointers that TVM's loader fills in, and scratch is on the stack.
#include "emit/native/exports.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SourceMgr.h>

#include "emit/native/functions.h"
#include "ingot/abi.h"
#include "support/error.h"
#include "support/files.h"

namespace ingot::emit {
namespace {

// Task `index` takes one run of the step's granules, cut as in runtime/partition.h. A job holds the kernel,
// its arguments and its ingot_split.
constexpr std::string_view kTask = R"(
define internal i32 @task(i32 %index, ptr %group, ptr %job) {
start:
  %scratch = alloca %scratch_bytes, align 64
  %fields = load [3 x ptr], ptr %job
  %kernel = extractvalue [3 x ptr] %fields, 0
  %arguments = extractvalue [3 x ptr] %fields, 1
  %split_at = extractvalue [3 x ptr] %fields, 2
  %split = load [6 x i64], ptr %split_at
  %rows = extractvalue [6 x i64] %split, 0
  %row_granule = extractvalue [6 x i64] %split, 1
  %channels = extractvalue [6 x i64] %split, 2
  %channel_granule = extractvalue [6 x i64] %split, 3
  %order = extractvalue [6 x i64] %split, 4
  %max_threads = extractvalue [6 x i64] %split, 5
  %by_channels = icmp ne i64 %order, 0
  %row_count = call i64 @granules(i64 %rows, i64 %row_granule)
  %channel_count = call i64 @granules(i64 %channels, i64 %channel_granule)
  %cells = mul i64 %row_count, %channel_count
  %line_length = select i1 %by_channels, i64 %row_count, i64 %channel_count
  %tasks_at = getelementptr ptr, ptr %group, i64 1
  %tasks32 = load i32, ptr %tasks_at
  %tasks = sext i32 %tasks32 to i64
  %useful = call i64 @llvm.smax.i64(i64 %max_threads, i64 1)
  %parts = call i64 @llvm.smin.i64(i64 %tasks, i64 %useful)
  %part = sext i32 %index to i64
  %before = mul i64 %cells, %part
  %through = add i64 %before, %cells
  %begin = sdiv i64 %before, %parts
  %limit = sdiv i64 %through, %parts
  %end = call i64 @llvm.smin.i64(i64 %limit, i64 %cells)
  br label %test
test:
  %at = phi i64 [%begin, %start], [%next, %rectangle]
  %left = sub i64 %end, %at
  %is_more = icmp sgt i64 %left, 0
  br i1 %is_more, label %rectangle, label %done
rectangle:
  %line = sdiv i64 %at, %line_length
  %from = srem i64 %at, %line_length
  %room = sub i64 %line_length, %from
  %length = call i64 @llvm.smin.i64(i64 %room, i64 %left)
  %is_whole = icmp eq i64 %length, %line_length
  %whole_lines = sdiv i64 %left, %line_length
  %lines = select i1 %is_whole, i64 %whole_lines, i64 1
  %line_end = add i64 %line, %lines
  %to = add i64 %from, %length
  %row = select i1 %by_channels, i64 %from, i64 %line
  %row_to = select i1 %by_channels, i64 %to, i64 %line_end
  %channel = select i1 %by_channels, i64 %line, i64 %from
  %channel_to = select i1 %by_channels, i64 %line_end, i64 %to
  %row_begin = mul i64 %row, %row_granule
  %row_limit = mul i64 %row_to, %row_granule
  %row_end = call i64 @llvm.smin.i64(i64 %row_limit, i64 %rows)
  %channel_begin = mul i64 %channel, %channel_granule
  %channel_limit = mul i64 %channel_to, %channel_granule
  %channel_end = call i64 @llvm.smin.i64(i64 %channel_limit, i64 %channels)
  call void %kernel(ptr %arguments, ptr %scratch, i64 %row_begin, i64 %row_end, i64 %channel_begin, i64 %channel_end)
  %area = mul i64 %lines, %length
  %next = add i64 %at, %area
  br label %test
done:
  ret i32 0
}

define internal i64 @granules(i64 %extent, i64 %granule) {
  %sum = add i64 %extent, %granule
  %most = sub i64 %sum, 1
  %count = sdiv i64 %most, %granule
  ret i64 %count
}

@alone = private constant {ptr, i32} {ptr null, i32 1}

define internal void @parallel_for(ptr %context, i64 %step, ptr %kernel, ptr %arguments, ptr %split) {
  %job = alloca [3 x ptr]
  %with_kernel = insertvalue [3 x ptr] poison, ptr %kernel, 0
  %with_arguments = insertvalue [3 x ptr] %with_kernel, ptr %arguments, 1
  %fields = insertvalue [3 x ptr] %with_arguments, ptr %split, 2
  store [3 x ptr] %fields, ptr %job
  %max_threads_at = getelementptr i64, ptr %split, i64 5
  %max_threads = load i64, ptr %max_threads_at
  %launch = load ptr, ptr @__TVMBackendParallelLaunch
  %is_large = icmp sgt i64 %max_threads, 1
  %has_threads = icmp ne ptr %launch, null
  %is_shared = and i1 %is_large, %has_threads
  br i1 %is_shared, label %shared, label %serial
shared:
  %status = call i32 %launch(ptr @task, ptr %job, i32 0)
  %has_run = icmp eq i32 %status, 0
  br i1 %has_run, label %done, label %serial
serial:
  call i32 @task(i32 0, ptr @alone, ptr %job)
  br label %done
done:
  ret void
}

@context = private constant [4 x ptr] [ptr @parallel_for, ptr null, ptr null, ptr @state]
)";

// Takes the data out of `count` DLTensors, the first `inputs` of them for the entry's inputs, and calls it.
// Message 0 is for wrong arguments, and the others are the entry's.
constexpr std::string_view kCall = R"(
define internal i32 @call_packed(ptr %entry, i32 %inputs, i32 %count, ptr %values, ptr %codes, i32 %given) {
start:
  %pointers = alloca %most_pointers
  %is_counted = icmp eq i32 %given, %count
  br i1 %is_counted, label %check, label %failed
check:
  %i = phi i32 [0, %start], [%next, %unpack]
  %code_at = getelementptr i32, ptr %codes, i32 %i
  %code = load i32, ptr %code_at
  switch i32 %code, label %failed [i32 7, label %unpack i32 13, label %unpack]
unpack:
  %value_at = getelementptr ptr, ptr %values, i32 %i
  %tensor = load ptr, ptr %value_at
  %data = load ptr, ptr %tensor
  %offset_at = getelementptr i8, ptr %tensor, i64 40
  %offset = load i64, ptr %offset_at
  %pointer = getelementptr i8, ptr %data, i64 %offset
  %pointer_at = getelementptr ptr, ptr %pointers, i32 %i
  store ptr %pointer, ptr %pointer_at
  %next = add i32 %i, 1
  %is_more = icmp slt i32 %next, %count
  br i1 %is_more, label %check, label %run
run:
  %outputs = getelementptr ptr, ptr %pointers, i32 %inputs
  %status = call i32 %entry(ptr %pointers, ptr %outputs, ptr @weights, ptr @workspace, ptr @context)
  %has_run = icmp eq i32 %status, 0
  br i1 %has_run, label %succeeded, label %failed
succeeded:
  ret i32 0
failed:
  %number = phi i32 [0, %start], [0, %check], [%status, %run]
  %set_error = load ptr, ptr @__TVMAPISetLastError
  %is_heard = icmp ne ptr %set_error, null
  br i1 %is_heard, label %report, label %done
report:
  %message_at = getelementptr ptr, ptr @messages, i32 %number
  %message = load ptr, ptr %message_at
  call void %set_error(ptr %message)
  br label %done
done:
  ret i32 -1
}
)";

constexpr std::string_view kPackedFunction = R"(
define i32 @{}(ptr %values, ptr %codes, i32 %given, ptr %result, ptr %result_code, ptr %resource) {{
  %status = call i32 @call_packed(ptr @{}, i32 {}, i32 {}, ptr %values, ptr %codes, i32 %given)
  ret i32 %status
}}
)";

// A static program has no loader, so the pointers start at the runtime's functions, if it has them.
constexpr std::string_view kHooks = R"(
@__TVMAPISetLastError = weak global ptr {}
@__TVMBackendParallelLaunch = weak global ptr {}
declare extern_weak void @TVMAPISetLastError(ptr)
declare extern_weak i32 @TVMBackendParallelLaunch(ptr, ptr, i32)
)";

constexpr std::string_view kCppRegistration = R"(
declare extern_weak i32 @TVMBackendRegisterSystemLibSymbol(ptr, ptr)
@llvm.global_ctors = appending global [1 x {{i32, ptr, ptr}}] [{{i32, ptr, ptr}} {{i32 65535, ptr @register, ptr null}}]
define internal void @register() {{
  %is_linked = icmp ne ptr @TVMBackendRegisterSystemLibSymbol, null
  br i1 %is_linked, label %list, label %done
list:
{}  br label %done
done:
  ret void
}}
)";

// TVMFuncRegistry and TVMModule.
constexpr std::string_view kCrtTable = R"(
@registry = private constant [2 x ptr] [ptr {}, ptr @functions]
@module = private constant ptr @registry
define ptr @TVMSystemLibEntryPoint() {{
  ret ptr @module
}}
)";

struct Packed {
  std::string name;
  std::string entry;
  size_t inputs = 0;
  size_t count = 0;
};

class AdapterWriter {
 public:
  std::string write(const std::vector<Packed>& functions, const Exports& exports) {
    size_t most_pointers = 0;
    for (const Packed& function : functions) most_pointers = std::max(most_pointers, function.count);
    add("%scratch_bytes = type [{} x i8]\n%most_pointers = type [{} x ptr]\n", exports.scratch_bytes,
        most_pointers);
    add("@workspace = internal global [{} x i8] zeroinitializer, align {}\n", exports.workspace_bytes,
        INGOT_ALIGNMENT);
    add("@state = internal global [{} x i8] zeroinitializer, align {}\n", exports.state_bytes,
        INGOT_ALIGNMENT);
    if (exports.state_bytes > 0) text_ += define_reset(exports.reset, exports.state_bytes);
    const bool is_static = exports.system_lib != SystemLib::None;
    add(kHooks, is_static ? "@TVMAPISetLastError" : "null", is_static ? "@TVMBackendParallelLaunch" : "null");
    std::vector<std::string> messages = {
        string("a packed function was not given its tensors: inputs, then outputs")};
    for (const std::string& error : exports.errors) messages.push_back(string(error));
    add_table("messages", messages);
    add("{}{}", kTask, kCall);
    for (const Packed& function : functions) {
      add(kPackedFunction, function.name, function.entry, function.inputs, function.count);
    }
    if (exports.system_lib == SystemLib::Cpp) register_for_cpp(functions);
    if (exports.system_lib == SystemLib::Crt) list_for_crt(functions);
    return text_;
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  /// Defines a C string, and returns its name.
  std::string string(std::string_view contents) {
    std::string escaped;
    llvm::raw_string_ostream stream(escaped);
    llvm::printEscapedString(contents, stream);
    std::string name = fmt::format("@text{}", strings_++);
    add("{} = private constant [{} x i8] c\"{}\\00\", align 2\n", name, contents.size() + 1, escaped);
    return name;
  }

  void add_table(std::string_view name, std::vector<std::string> pointers) {
    for (std::string& pointer : pointers) pointer.insert(0, "ptr ");
    add("@{} = private constant [{} x ptr] [{}]\n", name, pointers.size(), fmt::join(pointers, ", "));
  }

  void register_for_cpp(const std::vector<Packed>& functions) {
    std::string calls;
    for (const Packed& function : functions) {
      calls += fmt::format("  call i32 @TVMBackendRegisterSystemLibSymbol(ptr {}, ptr @{})\n",
                           string(function.name), function.name);
    }
    add(kCppRegistration, calls);
  }

  void list_for_crt(const std::vector<Packed>& functions) {
    std::string names = {static_cast<char>(functions.size()), static_cast<char>(functions.size() >> 8)};
    std::vector<std::string> pointers;
    for (const Packed& function : functions) {
      names += function.name + '\0';
      pointers.push_back("@" + function.name);
    }
    pointers.emplace_back("null");
    add_table("functions", pointers);
    add(kCrtTable, string(names));
  }

  std::string text_;
  int strings_ = 0;
};

Packed add_step(llvm::Module& module, const ir::Function& step) {
  const size_t count = step.parameters.size() - 1;
  ir::Program program{.kernels = {{.parameters = std::get<ir::Launch>(step.body.front()).arguments}},
                      .host = step,
                      .input_count = static_cast<int>(count)};
  program.host.name += ".entry";
  program.host.parameters.push_back(ir::variable("workspace", step.parameters.back().type()));
  add_host(module, program);
  module.getFunction(program.host.name)->setLinkage(llvm::GlobalValue::InternalLinkage);
  return {step.name, program.host.name, count, count};
}

void add_weights(llvm::Module& module, const Bytes& weights, bool is_exported) {
  llvm::Constant* data = llvm::ConstantDataArray::getString(module.getContext(), as_text(weights), false);
  auto* global = llvm::cast<llvm::GlobalVariable>(module.getOrInsertGlobal("weights", data->getType()));
  global->setInitializer(data);
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::InternalLinkage);
  global->setAlignment(llvm::Align(INGOT_ALIGNMENT));
  if (is_exported)
    llvm::GlobalAlias::create(llvm::GlobalValue::ExternalLinkage, INGOT_WEIGHTS_SYMBOL, global);
}

}  // namespace

std::string define_reset(const std::string& name, int64_t state_bytes) {
  return fmt::format(
      "define void @{}() {{\n  store i8 0, ptr getelementptr (i8, ptr @state, i64 {})\n  ret void\n}}\n",
      name, state_bytes - 1);
}

void add_exports(llvm::Module& module, const ir::Program& program, const Exports& exports) {
  std::vector<Packed> functions;
  if (exports.steps) {
    for (const ir::Function& step : *exports.steps) functions.push_back(add_step(module, step));
  } else {
    add_host(module, program);
  }
  if (!exports.packed_entry.empty()) {
    const size_t inputs = program.input_count;
    functions.push_back({exports.packed_entry, program.host.name, inputs, inputs + program.output_count});
  }
  const bool is_packed = exports.steps || !functions.empty();
  if (is_packed || exports.weights) add_weights(module, exports.weights.value_or(Bytes()), !exports.steps);
  if (!is_packed) return;
  const std::string text = AdapterWriter().write(functions, exports);
  if (llvm::SMDiagnostic fault; llvm::parseAssemblyInto({text, "packed"}, &module, nullptr, fault)) {
    bug("LLVM rejects '{}': {}", fault.getLineContents().str(), fault.getMessage().str());
  }
}

}  // namespace ingot::emit
