#include "runtime/graph_executor.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/json.h"

namespace ingot::runtime {
namespace {

// The packed ABI passes no context, so the library's calls find their instance by their thread.
thread_local ThreadPool* current_pool = nullptr;
thread_local const char* last_error = "";

void set_last_error(const char* message) { last_error = message; }

int launch_tasks(Task task, void* data, int /*tasks*/) {
  struct Job {
    Task task;
    void* data;
    TaskGroup group;
  } job{task, data, {.tasks = current_pool->threads()}};
  const auto kernel = [](void* const* arguments, void*, int64_t begin, int64_t end, int64_t, int64_t) {
    const Job& shared = *static_cast<const Job*>(arguments[0]);
    for (int64_t i = begin; i < end; ++i) shared.task(static_cast<int>(i), &shared.group, shared.data);
  };
  void* const arguments[] = {&job};
  current_pool->run(kernel, arguments, {job.group.tasks, 1, 1, 1, 0, job.group.tasks});
  return 0;
}

template <class Function>
void fill_in(const Library& library, const char* name, Function* function) {
  if (void* pointer = library.find(name)) *static_cast<Function**>(pointer) = function;
}

const Json& item(const Json& list, int64_t position) {
  if (position < 0 || position >= std::ssize(list.array())) throw Error("its graph refers to what it lacks");
  return list.array()[position];
}

std::vector<GraphProgram::Entry> read_entries(const Json& attributes) {
  const auto column = [&](std::string_view key) -> const Json& { return item(attributes[key], 1); };
  std::vector<GraphProgram::Entry> entries;
  for (int64_t id = 0; const Json& shape : column("shape").array()) {
    GraphProgram::Entry& entry = entries.emplace_back();
    entry.type = data_type(item(column("dltype"), id).string());
    entry.storage = item(column("storage_id"), id++).integer();
    for (const Json& size : shape.array()) entry.shape.push_back(size.integer());
  }
  return entries;
}

}  // namespace

GraphProgram::GraphProgram(std::string_view json, std::span<const std::byte> parameters,
                           const Library& library, const Manifest& manifest) {
  const Json graph = Json::parse(json);
  entries = read_entries(graph["attrs"]);
  const auto first_entry = [&](int64_t node) { return item(graph["node_row_ptr"], node).integer(); };
  const auto checked = [&](int64_t entry) {
    if (entry < 0 || entry >= std::ssize(entries)) throw Error("its graph refers to an entry that it lacks");
    return static_cast<size_t>(entry);
  };
  const auto entry_of = [&](const Json& reference) {
    return checked(first_entry(item(reference, 0).integer()) + item(reference, 1).integer());
  };
  const auto weights = index_parameters(parameters);

  for (int64_t id = 0; id < std::ssize(graph["nodes"].array()); ++id) {
    const Json& node = item(graph["nodes"], id);
    const size_t first = checked(first_entry(id));
    if (node["op"].string() != "null") {
      const std::string& name = node["attrs"]["func_name"].string();
      if (name == "__nop") continue;
      Call& call = calls.emplace_back(Call{reinterpret_cast<PackedFunction>(library.require(name.c_str()))});
      std::ranges::transform(node["inputs"].array(), std::back_inserter(call.entries), entry_of);
      for (int64_t entry = first_entry(id); entry < first_entry(id + 1); ++entry)
        call.entries.push_back(checked(entry));
    } else if (const auto weight = weights.find(node["name"].string()); weight != weights.end()) {
      Entry& entry = entries[first];
      entry.weight = weight->second.data();
      if (weight->second.size() != size_of(entry.type, entry.shape) ||
          reinterpret_cast<uintptr_t>(entry.weight) % INGOT_ALIGNMENT != 0) {
        throw Error("its weight " + weight->first + " is from another build");
      }
    } else {
      ports.push_back(first);
    }
  }
  std::ranges::transform(graph["heads"].array(), std::back_inserter(ports), entry_of);
  if (ports.size() != manifest.inputs.size() + manifest.outputs.size() ||
      calls.size() != manifest.steps.size()) {
    throw Error("its graph, parameters and manifest are not from one build");
  }
  fill_in(library, "__TVMAPISetLastError", set_last_error);
  fill_in(library, "__TVMBackendParallelLaunch", launch_tasks);
}

GraphExecutor::GraphExecutor(const GraphProgram& program, ThreadPool& pool) : program_(program), pool_(pool) {
  std::map<size_t, size_t> sizes;  // by storage id
  for (const GraphProgram::Entry& entry : program.entries) {
    if (entry.weight == nullptr)
      sizes[entry.storage] = std::max(sizes[entry.storage], size_of(entry.type, entry.shape));
  }
  for (const size_t port : program.ports) sizes.erase(program.entries[port].storage);  // the caller's
  std::map<size_t, size_t> offsets;
  size_t total = 0;
  for (const auto& [storage, bytes] : sizes) {
    offsets[storage] = std::exchange(total, total + round_up(bytes, INGOT_ALIGNMENT));
  }
  workspace_ = Mapping::of_zeros(total);

  for (const GraphProgram::Entry& entry : program.entries) {
    const std::byte* data =
        entry.weight != nullptr ? entry.weight : workspace_.data() + offsets[entry.storage];
    tensors_.push_back({.data = const_cast<std::byte*>(data),
                        .rank = static_cast<int32_t>(entry.shape.size()),
                        .type = entry.type,
                        .shape = entry.shape.data()});
  }
  for (const GraphProgram::Call& call : program.calls) {
    std::vector<PackedTensor*>& arguments = arguments_.emplace_back();
    for (const size_t entry : call.entries) arguments.push_back(&tensors_[entry]);
    type_codes_.resize(std::max(type_codes_.size(), arguments.size()), kTensorTypeCode);
  }
}

void GraphExecutor::bind(std::span<const void* const> inputs, std::span<void* const> outputs) {
  auto port = program_.ports.begin();
  for (const void* input : inputs) tensors_[*port++].data = const_cast<void*>(input);
  for (void* output : outputs) tensors_[*port++].data = output;
}

void GraphExecutor::run_step(size_t step) {
  current_pool = &pool_;
  const std::vector<PackedTensor*>& arguments = arguments_[step];
  int64_t result = 0;
  int result_code = 0;
  if (program_.calls[step].function(arguments.data(), type_codes_.data(), static_cast<int>(arguments.size()),
                                    &result, &result_code, nullptr) != 0) {
    throw Error(last_error);
  }
}

}  // namespace ingot::runtime
