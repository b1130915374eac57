#include "emit/c/emit.h"

#include <algorithm>
#include <map>

#include "emit/c/assembly.h"
#include "emit/c/expressions.h"
#include "emit/c/specialize.h"
#include "ir/extern.h"
#include "support/error.h"

namespace ingot::emit::c {
namespace {

using ir::Block;
using ir::Expr;
using Variables = std::unordered_set<Expr>;
using Layers = std::vector<std::string>;

constexpr size_t kLineWidth = 110;

/// Kernels call it by another name, which none of their variables can hide.
constexpr std::string_view kExternDeclaration = R"(
int32_t {0}(const void* const* inputs, void* const* outputs, const int64_t* const* shapes);
static int32_t (*const ingot_call_{0})(const void* const*, void* const*, const int64_t* const*) = {0};
)";

template <class AnyBlock, class Action>
void for_each_statement(AnyBlock& block, const Action& action) {
  for (auto& stmt : block) {
    action(stmt);
    for (Block* inner : blocks_of(stmt)) for_each_statement(*inner, action);
  }
}

/// "head(a, b)", over several lines if it is long.
std::string with_list(const std::string& head, const std::vector<std::string>& items) {
  std::string text = head + "(";
  for (size_t i = 0; i < items.size(); ++i) {
    const size_t column = text.size() - (text.rfind('\n') + 1);
    if (column + items[i].size() + 6 > kLineWidth) {
      text += "\n      ";
    } else if (i > 0) {
      text += ' ';
    }
    text += items[i] + (i + 1 < items.size() ? "," : "");
  }
  return text + ")";
}

struct Kernel {
  ir::Function* function = nullptr;
  std::string name;
  std::vector<ir::Launch*> launches;
  Variables written;
};
using Kernels = std::map<std::string, Kernel>;

/// The pointer variables through which a function writes, directly or by way of others.
Variables written_pointers(ir::Function& function, const Kernels& kernels) {
  Variables written;
  const auto add = [&](const Expr& pointer) {
    for (const Expr& origin : origins_of(pointer)) written.insert(origin);
  };
  const auto follow = [&](const auto& binding) {
    if (written.contains(binding.variable)) add(binding.value);
  };
  const ir::Overloaded cases{
      [&](const ir::Store& store) { add(store.pointer); },
      [&](const ir::Call& call) { std::ranges::for_each(call.outputs, add, &ir::Call::Array::pointer); },
      [&](const ir::Let& let) { follow(let); },
      [&](const ir::Assign& assign) { follow(assign); },
      [&](const ir::Launch& launch) {
        const Kernel& kernel = kernels.at(launch.kernel);
        for (size_t i = 0; i < launch.arguments.size(); ++i) {
          if (kernel.written.contains(kernel.function->parameters[i])) add(launch.arguments[i]);
        }
      },
      [](const auto&) {},
  };
  for (size_t known = -1; std::exchange(known, written.size()) != written.size();) {
    for (Block* block : {&function.body, &function.portable})
      for_each_statement(*block, [&](const ir::Stmt& stmt) { ir::visit(stmt, cases); });
  }
  return written;
}

/// Makes a kernel compute its whole output. A size on which its calls differ becomes a parameter.
void cover_whole_output(Kernel& kernel) {
  const ir::KernelFrame& frame = ir::kernel_frame();
  ir::Bindings known = {{frame.row_begin, 0}, {frame.channel_begin, 0}};
  for (const auto& [end, size] :
       {std::pair(frame.row_end, &ir::Split::rows), std::pair(frame.channel_end, &ir::Split::channels)}) {
    const Expr first = kernel.launches.front()->split.*size;
    const auto agrees = [&, member = size](const ir::Launch* launch) {
      return launch->split.*member == first;
    };
    if (first.is_const() && std::ranges::all_of(kernel.launches, agrees)) {
      known[end] = first;
      continue;
    }
    kernel.function->parameters.push_back(end);
    for (ir::Launch* launch : kernel.launches) launch->arguments.push_back(launch->split.*size);
  }
  specialize(kernel.function->body, known);
  specialize(kernel.function->portable, known);
}

class FunctionWriter {
 public:
  FunctionWriter(Prelude& prelude, Variables written, const Kernels& kernels,
                 const std::vector<Layers>& layers)
      : prelude_(prelude), expressions_(prelude, std::move(written)), kernels_(kernels), layers_(layers) {}

  std::vector<std::string> declare_parameters(const ir::Function& function) {
    std::vector<std::string> declarations;
    declarations.reserve(function.parameters.size());
    for (const Expr& parameter : function.parameters)
      declarations.push_back(expressions_.declare(parameter, true));
    return declarations;
  }

  /// The statements, which also mention each parameter that they do not need.
  std::string body(const Block& block) {
    write(block, 0);
    return text_;
  }

  void operator()(const ir::Let& let) {
    const std::string value = operands({let.value})[0].text;
    line(fmt::format("{} = {};", expressions_.declare(let.variable, let.is_mutable, let.value), value));
  }

  void operator()(const ir::Assign& assign) {
    std::string value = operands({assign.value})[0].text;
    const ir::Op op = assign.value.op();
    const bool accumulates =
        (op == ir::Op::Add || op == ir::Op::Sub) && assign.value.arg(0) == assign.variable;
    if (accumulates && assign.value.dtype() == ir::DType::I32 && !prelude_.target().tune_cpu.empty()) {
      const char* name = assign.value.type().is_vector() ? "lanes_in_order" : "in_order";
      value = fmt::format("{}({})", prelude_.function(name, ir::DType::I32), value);
    }
    line(fmt::format("{} = {};", expressions_.name_of(assign.variable), value));
  }

  void operator()(const ir::Store& store) {
    if (store.value.type().is_vector()) {
      const Code statement = expressions_.write(store);
      define_temporaries();
      return line(statement.text + ";");
    }
    if (!store.mask.is(1)) {
      return (*this)(
          ir::If{store.mask, {ir::Store{store.pointer, store.index, store.value, ir::bool_const(true)}}});
    }
    const std::vector<Code> parts = operands({store.pointer, store.index, store.value});
    line(fmt::format("{}[{}] = {};", parts[0].at(Binding::Atom), parts[1].text, parts[2].text));
  }

  void operator()(const ir::Prefetch&) {}

  void operator()(const ir::DotLoop& loop) {
    for (const std::string& text : spell_dot_loop(loop, [&](const Expr& x) { return operands({x})[0].text; }))
      line(text);
  }

  void operator()(const ir::For& loop) {
    const std::vector<Code> range = operands({loop.begin, loop.end});
    const size_t scope = expressions_.open_scope();
    const std::string declaration = expressions_.declare(loop.variable, true);
    const std::string name = operands({loop.variable})[0].text;
    line(fmt::format("for ({} = {}; {} < {}; {}) {{", declaration, range[0].text, name,
                     range[1].at(Binding::Sum),
                     loop.step == 1 ? "++" + name : fmt::format("{} += {}", name, loop.step)));
    if (!loop.condition.is(1)) line(fmt::format("  if ({}) break;", operands({~loop.condition})[0].text));
    write(loop.body, scope);
    line("}");
  }

  void operator()(const ir::If& branch) {
    line(branch.condition.is(1) ? "{" : fmt::format("if ({}) {{", operands({branch.condition})[0].text));
    write(branch.then, expressions_.open_scope());
    if (!branch.otherwise.empty()) {
      line("} else {");
      write(branch.otherwise, expressions_.open_scope());
    }
    line("}");
  }

  void operator()(const ir::Launch& launch) {
    for (const std::string& layer : layers_.at(launch.step)) line(c_comment(layer));
    std::vector<std::string> arguments;
    for (const Code& argument : operands(launch.arguments)) arguments.push_back(argument.text);
    line(
        fmt::format("{}; /* step {} */", with_list(kernels_.at(launch.kernel).name, arguments), launch.step));
  }

  void operator()(const ir::Call& call) {
    std::string shapes;
    int count = 0;
    const auto pass = [&](const std::vector<ir::Call::Array>& arrays) {
      std::string pointers;
      for (const auto& [pointer, shape] : arrays) {
        std::string numbers = std::to_string(shape.size());
        for (const Code& extent : operands(shape)) numbers += ", " + extent.text;
        line(fmt::format("const int64_t ingot_shape{}[] = {{{}}};", count, numbers));
        shapes += fmt::format("ingot_shape{}, ", count++);
        pointers += (pointer.defined() ? operands({pointer})[0].text : "0") + ", ";
      }
      return pointers;
    };
    line(fmt::format("const void* const ingot_inputs[] = {{{}0}};", pass(call.inputs)));
    line(fmt::format("void* const ingot_outputs[] = {{{}0}};", pass(call.outputs)));
    line(fmt::format("const int64_t* const ingot_shapes[] = {{{}0}};", shapes));
    const std::string status =
        fmt::format("ingot_call_{}(ingot_inputs, ingot_outputs, ingot_shapes)", call.function);
    if (!call.failed.defined()) return line(status + ";");
    line(fmt::format("{}[0] = {} != 0;", operands({call.failed})[0].at(Binding::Atom), status));
  }

  void operator()(const ir::Reserve&) { bug("C has no memory to reserve at run time"); }

  void operator()(const ir::Assert& assertion) {
    line(fmt::format("if ({}) return {};", operands({~assertion.condition})[0].text, 1 + assertion.error));
  }

 private:
  void line(const std::string& text) { text_ += std::string(2 * depth_, ' ') + text + '\n'; }

  void define_temporaries() {
    for (const std::string& definition : expressions_.take_definitions()) line(definition);
  }

  std::vector<Code> operands(const std::vector<Expr>& exprs) {
    std::vector<Code> codes = expressions_.write(exprs);
    define_temporaries();
    return codes;
  }

  void write(const Block& block, size_t scope) {
    ++depth_;
    for (const ir::Stmt& stmt : block) ir::visit(stmt, *this);
    for (const std::string& name : expressions_.close_scope(scope)) line(fmt::format("(void){};", name));
    --depth_;
  }

  Prelude& prelude_;
  ExpressionWriter expressions_;
  const Kernels& kernels_;
  const std::vector<Layers>& layers_;
  std::string text_;
  int depth_ = 0;
};

std::string signature(const Kernel& kernel, FunctionWriter& writer) {
  return with_list("void " + kernel.name, writer.declare_parameters(*kernel.function));
}

}  // namespace

std::string after_each_step(std::string host, std::string_view function) {
  constexpr std::string_view kOpening = "); /* step ";  // which no comment can hold
  for (size_t at = host.find(kOpening); at != std::string::npos; at = host.find(kOpening, at)) {
    host.replace(host.find(" */", at), 3, ");");
    host.replace(at, kOpening.size(), fmt::format("); {}(", function));
  }
  return host;
}

Source emit(ir::Program program, const std::string& prefix, const std::vector<Layers>& layers,
            const target::Target& target) {
  program.host.name = "run_model";
  if (program.state.defined()) program.host.parameters.push_back(program.state);
  return emit(std::move(program.kernels), {std::move(program.host)}, prefix, layers, target);
}

Source emit(std::vector<ir::Function> functions, std::vector<ir::Function> hosts, const std::string& prefix,
            const std::vector<Layers>& layers, const target::Target& target) {
  Kernels kernels;
  for (ir::Function& function : functions) kernels[function.name] = {&function, prefix + function.name};
  for (ir::Function& host : hosts) {
    specialize(host.body, {});
    for_each_statement(host.body, [&](ir::Stmt& stmt) {
      if (auto* launch = std::get_if<ir::Launch>(&stmt))
        kernels.at(launch->kernel).launches.push_back(launch);
    });
  }

  Prelude kernel_prelude(target);
  Prelude host_prelude(target);
  std::string definitions;
  std::string declarations;
  for (const std::string& name : ir::functions_called_by(functions))
    definitions += fmt::format(kExternDeclaration, name);
  for (ir::Function& function : functions) {
    Kernel& kernel = kernels.at(function.name);
    if (kernel.launches.empty()) continue;
    if (!function.portable.empty() && !can_spell(function.body, target))
      function.body = std::exchange(function.portable, {});
    cover_whole_output(kernel);
    kernel.written = written_pointers(function, kernels);
    FunctionWriter in_host(host_prelude, kernel.written, kernels, layers);
    declarations += signature(kernel, in_host) + ";\n";

    definitions += '\n';
    for (const ir::Launch* launch : kernel.launches) {
      definitions += c_comment(fmt::to_string(fmt::join(layers.at(launch->step), ", "))) + '\n';
    }
    FunctionWriter writer(kernel_prelude, kernel.written, kernels, layers);
    definitions += signature(kernel, writer);
    std::string body = writer.body(function.body);
    if (!function.portable.empty()) {
      FunctionWriter fallback(kernel_prelude, kernel.written, kernels, layers);
      fallback.declare_parameters(function);
      body = fmt::format("#ifdef {}\n{}#else\n{}#endif\n", kernel_prelude.core_macro(), body,
                         fallback.body(function.portable));
    }
    definitions += fmt::format(" {{\n{}}}\n", body);
  }

  std::string callers;
  for (ir::Function& host : hosts) {
    FunctionWriter writer(host_prelude, written_pointers(host, kernels), kernels, layers);
    const std::string head = with_list("static int32_t " + host.name, writer.declare_parameters(host));
    callers += fmt::format("\n{} {{\n{}  return 0;\n}}\n", head, writer.body(host.body));
  }
  return {.kernels = fmt::format("{}\n{}{}", kernel_prelude.text(), declarations, definitions),
          .host = fmt::format("{}\n{}{}", host_prelude.text(), declarations, callers)};
}

}  // namespace ingot::emit::c
