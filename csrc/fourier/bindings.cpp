// cqnn._fourier. Its callers in cqnn/fourier have checked every shape.
#include <bit>
#include <unordered_map>

#include "../python.h"
#include "coefficients.h"
#include "count.h"
#include "listing.h"
#include "rank.h"
#include "spectrum.h"

namespace cqnn::fourier {
namespace {

using Shifts = std::vector<Shift>;
using OperationFields = std::tuple<uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, Array<uint32_t>>;

constexpr int kFewOwn = 2;

template <class Body>
auto without_gil(int threads, Body&& body) {
  const WithoutGil unlocked;
  Team team(threads, check_signals);
  return body(team);
}

Sweep make_sweep(const std::vector<OperationFields>& operations, const Array<int32_t>& steps,
                 const std::vector<double>& scales) {
  Sweep sweep;
  for (const auto& [size, size_before, n_strings, spared_to, spared_from, entries] : operations) {
    sweep.operations.push_back({size, size_before, n_strings, spared_to, spared_from, {}, {}});
    const auto table = entries.unchecked<2>();
    std::unordered_map<uint32_t, int> arrivals;
    for (py::ssize_t k = 0; k < table.shape(0); ++k) {
      sweep.operations.back().entries.push_back({table(k, 0), table(k, 1), table(k, 2)});
      if (++arrivals[table(k, 0)] == 2) sweep.operations.back().sums.push_back(table(k, 0));
    }
  }
  const auto table = steps.unchecked<2>();
  for (py::ssize_t k = 0; k < table.shape(0); ++k)
    sweep.steps.push_back({table(k, 0), table(k, 1), table(k, 2), scales[k]});
  return sweep;
}

template <class Number>
py::bytes count_harmonics(const Sweep& sweep, const Array<typename Number::Source>& weights, py::handle keys,
                          const std::vector<Checks>& checks, py::handle limits, int threads) {
  const auto shifts = from_python<Shifts>(keys);
  const auto budget = from_python<Budget>(limits);
  const Tally total = without_gil(threads, [&](Team& team) {
    return count<Number>(sweep, weights.data(), shifts, checks, budget, team);
  });
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(total[0].data()), total[0].size_bytes()};
}

// Long doubles are slow. But their exponents outlast deep circuits, and their digits show which of the states
// that own frequencies make are alike.
py::bytes count_rounded(const Sweep& sweep, const Array<Complex>& weights, py::handle keys,
                        const std::vector<Checks>& checks, py::handle limits, int threads) {
  if (std::ranges::count(from_python<Shifts>(keys), true, &Shift::own) <= kFewOwn) {
    try {
      return count_harmonics<Rounded<double>>(sweep, weights, keys, checks, limits, threads);
    } catch (const Underflow&) {
    }
  }
  return count_harmonics<Rounded<long double>>(sweep, weights, keys, checks, limits, threads);
}

template <class T>
Array<T> joined(std::vector<std::vector<Terms>>& lists, std::vector<T> Terms::* field, py::ssize_t rows,
                py::ssize_t columns) {
  Array<T> array({rows, columns});
  T* end = array.mutable_data();
  for (auto& pieces : lists) {
    for (Terms& terms : pieces) end = std::ranges::copy(std::exchange(terms.*field, {}), end).out;
  }
  return array;
}

py::tuple list_series(const Sweep& sweep, const Array<Complex>& weights, py::handle keys,
                      const Array<double>& slopes, py::handle limits, int threads) {
  const auto shifts = from_python<Shifts>(keys);
  const auto budget = from_python<Budget>(limits);
  const py::ssize_t n_sets = weights.shape(0), n = slopes.shape(1);
  std::vector<std::vector<Terms>> lists(n_sets);
  without_gil(threads, [&](Team& team) {
    team.for_each(n_sets, [&](int64_t set) {
      lists[set] =
          Listing(sweep, weights.data() + set * weights.shape(1), shifts, slopes.data(), n, budget, team)
              .run();
    });
  });
  std::vector<size_t> sizes(n_sets);
  for (py::ssize_t set = 0; set < n_sets; ++set) {
    for (const Terms& terms : lists[set]) sizes[set] += terms.keys.size();
  }
  const py::ssize_t total = std::reduce(sizes.begin(), sizes.end());
  return py::make_tuple(sizes, joined(lists, &Terms::keys, total, 1),
                        joined(lists, &Terms::frequencies, total, n),
                        joined(lists, &Terms::coefficients, total, sweep.n_readouts()));
}

py::tuple two_sided(const Array<uint64_t>& keys, const Array<double>& frequencies,
                    const Array<Complex>& coefficients, const Array<double>& offset) {
  const py::ssize_t n = frequencies.shape(1), m = coefficients.shape(1);
  const TwoSided series = without_gil(1, [&](Team&) {
    return TwoSided({keys.data(), size_t(keys.size())}, frequencies.data(), n, coefficients.data(),
                    {offset.data(), offset.data() + m});
  });
  const py::ssize_t size = series.size();
  Array<double> all_frequencies({size, n});
  Array<Complex> all_coefficients({size, m});
  series.write(all_frequencies.mutable_data(), all_coefficients.mutable_data());
  return py::make_tuple(all_frequencies, all_coefficients);
}

std::vector<double> total_power(const Sweep& sweep, const Array<Complex>& weights, py::handle limits) {
  const auto budget = from_python<Budget>(limits);
  return without_gil(1, [&](Team& team) { return power(sweep, weights.data(), budget, team); });
}

size_t exact_rank(const Sweep& sweep, const Array<uint64_t>& weights, size_t first_constant,
                  const Array<uint64_t>& phases, py::handle uses, py::handle limits, int threads) {
  const auto dependences = from_python<std::vector<Dependence>>(uses);
  const auto budget = from_python<Budget>(limits);
  return without_gil(threads, [&](Team& team) {
    return jacobian_rank(sweep, {weights.data(), size_t(weights.size())}, first_constant, phases.data(),
                         phases.shape(1), dependences, phases.shape(0), budget, team);
  });
}

Array<double> evaluate_series(const Array<double>& frequencies, const Array<Complex>& coefficients,
                              const Array<double>& points, int threads) {
  Array<double> result({points.shape(0), coefficients.shape(1)});
  double* out = result.mutable_data();
  without_gil(threads, [&](Team& team) {
    evaluate({frequencies.data(), size_t(frequencies.size())},
             {coefficients.data(), size_t(coefficients.size())}, points.shape(1), coefficients.shape(1),
             points.data(), points.shape(0), out, team);
  });
  return result;
}

}  // namespace

PYBIND11_MODULE(_fourier, m) {
  m.attr("PRIME") = kPrime;
  py::register_exception<TooLarge>(m, "OverBudget");
  py::class_<Sweep>(m, "Sweep")
      .def(py::init(&make_sweep))
      .def("count_exact", count_harmonics<Exact>)
      .def("count_rounded", count_rounded)
      .def("list_series", list_series)
      .def("power", total_power)
      .def("rank", exact_rank);
  m.def("two_sided", two_sided);
  m.def("evaluate", evaluate_series);
}

}  // namespace cqnn::fourier
