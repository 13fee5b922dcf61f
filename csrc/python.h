// What every binding needs from Python.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <unistd.h>

namespace cqnn {

namespace py = pybind11;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

// Before 3.14, Python ends a daemon thread that asks for the GIL at exit by unwinding its stack, which would
// abort the process. Such a thread waits here for the exit instead.
inline void take_gil(PyThreadState* thread) {
  struct WaitIfUnwound {
    bool returned = false;
    ~WaitIfUnwound() {
      while (!returned) pause();
    }
  } guard;
  PyEval_RestoreThread(thread);
  guard.returned = true;
}

class WithoutGil {
 public:
  ~WithoutGil() noexcept(false) { take_gil(thread_); }

 private:
  PyThreadState* const thread_ = PyEval_SaveThread();
};

// For a Team that runs WithoutGil: throws KeyboardInterrupt after Ctrl-C.
inline void check_signals() {
  take_gil(PyGILState_GetThisThreadState());
  struct Release {
    ~Release() { PyEval_SaveThread(); }
  } release;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace cqnn
