// ingot.h for C++17: handles free themselves, and failures are thrown. That header has the details.
//
//   const ingot::Package package("module.tar");
//   ingot::Instance instance(package);
//   const std::vector<ingot::Tensor>& outputs = instance.run({ingot::tensor(image)});
#pragma once

#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "ingot/ingot.h"

namespace ingot {

using Port = ingot_port;
using Tensor = ingot_tensor;
using Buffer = ingot_buffer;
using Call = ingot_call;

class Error : public std::runtime_error {
 public:
  ingot_status status() const { return status_; }

  /// Throws unless a function of ingot.h has just succeeded.
  static void check(ingot_status status) {
    if (status != INGOT_OK) throw Error(status);
  }

 private:
  explicit Error(ingot_status status) : std::runtime_error(ingot_last_error()), status_(status) {}

  ingot_status status_;
};

/// A view of a contiguous container, for an input without open dimensions.
template <class Elements>
Tensor tensor(const Elements& elements) {
  return {std::data(elements), std::size(elements) * sizeof *std::data(elements), nullptr, 0};
}

/// A view of both the elements and the shape, a container of int64_t.
template <class Elements, class Shape>
Tensor tensor(const Elements& elements, const Shape& shape) {
  return {std::data(elements), tensor(elements).bytes, std::data(shape), std::size(shape)};
}

template <class Elements>
Buffer buffer(Elements& elements) {
  return {std::data(elements), tensor(elements).bytes};
}

/// Copies share the code and the weights, and may be used on any thread.
class Package {
 public:
  explicit Package(const std::string& path) {
    ingot_package* handle = nullptr;
    Error::check(ingot_package_open(path.c_str(), &handle));
    handle_.reset(handle, ingot_package_close);
  }

  std::vector<Port> inputs() const { return ports(ingot_package_input); }
  std::vector<Port> outputs() const { return ports(ingot_package_output); }
  const ingot_package* get() const { return handle_.get(); }

 private:
  std::vector<Port> ports(decltype(ingot_package_input)* port_at) const {
    std::vector<Port> all;
    while (const Port* port = port_at(get(), all.size())) all.push_back(*port);
    return all;
  }

  std::shared_ptr<ingot_package> handle_;
};

/// Runs one inference at a time.
class Instance {
 public:
  explicit Instance(const Package& package, int threads = 0)
      : outputs_(ingot_package_output_count(package.get())) {
    ingot_instance* handle = nullptr;
    Error::check(ingot_instance_create(package.get(), threads, &handle));
    handle_.reset(handle);
  }

  /// The outputs last until the next run.
  const std::vector<Tensor>& run(const std::vector<Tensor>& inputs) {
    Error::check(ingot_instance_run(get(), inputs.data(), inputs.size(), outputs_.data(), outputs_.size()));
    return outputs_;
  }

  void run(const std::vector<Tensor>& inputs, const std::vector<Buffer>& outputs) {
    Error::check(
        ingot_instance_run_into(get(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
  }

  void reset() { ingot_instance_reset(get()); }
  void set_tracing(bool enabled) { ingot_instance_set_tracing(get(), enabled ? 1 : 0); }

  std::vector<Call> trace() const {
    std::vector<Call> calls(ingot_instance_trace(get(), nullptr, 0));
    ingot_instance_trace(get(), calls.data(), calls.size());
    return calls;
  }

  ingot_instance* get() const { return handle_.get(); }

 private:
  std::unique_ptr<ingot_instance, decltype(ingot_instance_destroy)*> handle_{nullptr, ingot_instance_destroy};
  std::vector<Tensor> outputs_;
};

}  // namespace ingot
