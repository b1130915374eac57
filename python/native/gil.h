#pragma once

#include <Python.h>
#include <unistd.h>

namespace ingot::python {

/// Releases the GIL while it lives. Before 3.14, Python ends a daemon thread that asks for the GIL during
/// exit by unwinding its stack, which aborts the process inside nanobind's guard. This one parks the thread,
/// as 3.14 does.
class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

}  // namespace ingot::python
