#include <cmath>

#include "../python.h"
#include "../threads.h"

namespace cqnn {
PYBIND11_MODULE(_native, m) {
  m.def("usable_cpus", usable_cpus);
  m.def("all_finite", [](const Array<double>& a) {
    return std::all_of(a.data(), a.data() + a.size(), [](double v) { return std::isfinite(v); });
  });
}
}  // namespace cqnn
