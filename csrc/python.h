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

// Reads structs and lists from nested tuples, such as those of cqnn/engines/plan/parts.py, field by field.
template <class T>
T from_python(py::handle value);

// Becomes whichever field it initialises.
struct Field {
  py::handle value;

  template <class T>
  operator T() const {
    return from_python<T>(value);
  }
};

// Takes one more of the tuple's items for as long as T has a field for it.
template <class T>
T from_fields(const py::tuple& tuple, auto... fields) {
  constexpr bool kMore = requires { T{fields..., Field{}}; };
  if (kMore != (sizeof...(fields) < tuple.size()))
    throw py::type_error("this build of the kernel is out of date; reinstall cqnn");
  if constexpr (kMore) {
    return from_fields<T>(tuple, fields..., Field{tuple[sizeof...(fields)]});
  } else {
    return T{fields...};
  }
}

template <class T>
T from_python(py::handle value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value.cast<T>();
  } else if constexpr (std::is_aggregate_v<T>) {
    return from_fields<T>(value.cast<py::tuple>());
  } else {
    using Item = typename T::value_type;
    if constexpr (std::is_arithmetic_v<Item>) {
      if (PyMemoryView_Check(value.ptr())) {
        const auto array = value.cast<Array<Item>>();
        return T(array.data(), array.data() + array.size());
      }
    }
    T list;
    list.reserve(py::len(value));
    for (const py::handle item : value) list.push_back(from_python<Item>(item));
    return list;
  }
}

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
