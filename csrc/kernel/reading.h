// Reading a plan from the nested tuples of cqnn/engines/plan/parts.py, field by field.
#pragma once

#include "../python.h"
#include "kernel.h"

namespace cqnn {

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

}  // namespace cqnn
