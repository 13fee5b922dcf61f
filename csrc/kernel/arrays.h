// NumPy's arrays of doubles, by the quickest routes: a small job takes no longer than a few conversions.
#pragma once

#include <bit>
#include <span>
#include <string>

#include "../python.h"

namespace cqnn {

using Doubles = Array<double>;
using Shape = std::initializer_list<py::ssize_t>;

// Whether the kernel can read this as it is. NumPy takes longer to convert an array that needs no change.
inline bool is_plain(py::handle value) {
  static const py::handle ndarray = py::type::handle_of(Doubles());
  return py::type::handle_of(value).is(ndarray) && Doubles::check_(value) &&
         py::reinterpret_borrow<py::array>(value).flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_;
}

// A size of −1 matches any.
inline bool has_shape(const Doubles& array, Shape shape) {
  const auto matches = [](py::ssize_t wanted, py::ssize_t got) { return wanted < 0 || wanted == got; };
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim(), matches);
}

inline Doubles checked(const char* name, const py::object& value, Shape shape) {
  Doubles array = is_plain(value) ? py::reinterpret_borrow<Doubles>(value) : Doubles(value);
  if (!has_shape(array, shape)) {
    throw py::value_error(std::string(name) + " does not have the shape that this program needs");
  }
  return array;
}

inline bool is_ready(py::handle value) {
  if (!is_plain(value)) return false;
  const auto array = py::reinterpret_borrow<Doubles>(value);
  // An exponent of all ones carries into the sign bit. Integer arithmetic lets the compiler use vectors.
  uint64_t carries = 0;
  const double* data = array.data();
  for (py::ssize_t i = 0, size = array.size(); i < size; ++i) {
    carries |= (std::bit_cast<uint64_t>(data[i]) & ~(uint64_t(1) << 63)) + (uint64_t(1) << 52);
  }
  return !(carries >> 63);
}

inline Doubles new_array(std::span<const py::ssize_t> shape) {
  const auto& numpy = py::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_, py::dtype::of<double>().release().ptr(),
                                                shape.size(), shape.data(), nullptr, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<Doubles>(array);
}

}  // namespace cqnn
