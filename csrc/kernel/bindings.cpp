// cqnn._native. cqnn/_native.pyi describes each name.
#include <string>

#include "../python.h"
#include "kernel.h"
// After kernel.h, which declares its types.
#include "chain_rule.h"

namespace cqnn {
namespace {

using Doubles = Array<double>;
using Shape = std::initializer_list<py::ssize_t>;

// These checks include whether the operating system saves the wide registers.
std::vector<const Kernel*> usable_kernels() {
  std::vector<const Kernel*> kernels;
#ifdef __x86_64__
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt");
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
    kernels.push_back(&kAvx512);
  if (avx2) kernels.push_back(&kAvx2);
#endif
  kernels.push_back(&kPortable);
  return kernels;
}

const Kernel& kernel_named(const std::string& name) {
  for (const Kernel* kernel : usable_kernels()) {
    if (name == kernel->name) return *kernel;
  }
  throw py::value_error("this processor cannot run the kernel " + name);
}

// The array's data, if it has this shape. A size of −1 matches any.
const double* checked(const char* name, const Doubles& array, Shape shape) {
  const auto matches = [](py::ssize_t wanted, py::ssize_t got) { return wanted < 0 || wanted == got; };
  if (!std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim(), matches)) {
    throw py::value_error(std::string(name) + " does not have the shape that this program needs");
  }
  return array.data();
}

bool all_finite(const Doubles& array) {
  // An exponent of all ones carries into the sign bit. Integer arithmetic lets the compiler use vectors.
  uint64_t carries = 0;
  const double* data = array.data();
  for (py::ssize_t i = 0, size = array.size(); i < size; ++i) {
    carries |= (std::bit_cast<uint64_t>(data[i]) & ~(uint64_t(1) << 63)) + (uint64_t(1) << 52);
  }
  return !(carries >> 63);
}

Table make_table(const py::object& slots, int n_params) {
  const auto column = [&](const char* name) { return slots.attr(name).cast<Array<int32_t>>(); };
  const auto slot = column("slot"), param = column("param"), feature = column("feature");
  const auto coefficient = slots.attr("coefficient").cast<Doubles>();
  const int n_features = slots.attr("n_features").cast<int>();
  const auto index = [](int32_t given, int size) {
    if (given < -1 || given >= size)
      throw py::value_error("a slot table names an unknown parameter or feature");
    return given < 0 ? size : given;
  };
  std::vector<Table::Term> terms;
  for (py::ssize_t t = 0; t < slot.size(); ++t) {
    terms.push_back(
        {slot.at(t), index(param.at(t), n_params), index(feature.at(t), n_features), coefficient.at(t)});
  }
  return Table(slots.attr("n_slots").cast<int>(), n_params, n_features, std::move(terms));
}

py::tuple chain(const Table& table, const Doubles& params, const Doubles& features, const Doubles& d_slots) {
  const py::ssize_t P = table.n_params, F = table.n_features;
  checked("params", params, {-1, P});
  checked("features", features, {-1, F});
  const double* d_slot = checked("d_slots", d_slots, {params.shape(0), features.shape(0), -1, table.n_slots});
  const py::ssize_t R = d_slots.shape(0), K = d_slots.shape(1), m = d_slots.shape(2);
  Doubles d_params({R, K, m, P}), d_features({R, K, m, F});
  double *d_param = d_params.mutable_data(), *d_feature = d_features.mutable_data();
  std::fill_n(d_param, d_params.size(), 0.0);
  std::fill_n(d_feature, d_features.size(), 0.0);
  std::vector<double> slopes(table.terms.size()), sample(F + 1, 1.0);
  for (py::ssize_t set = 0; set < R; ++set) {
    bind_slopes(table, params.data() + set * P, slopes.data());
    for (py::ssize_t row = 0; row < K * m; ++row, d_slot += table.n_slots, d_param += P, d_feature += F) {
      std::copy_n(features.data() + row / m * F, F, sample.begin());
      add_param_derivatives(table, d_slot, sample.data(), d_param);
      add_feature_derivatives(table, d_slot, slopes.data(), d_feature);
    }
  }
  return py::make_tuple(d_params, d_features);
}

Stage make_stage(int bits, int first, const std::vector<std::pair<uint32_t, uint32_t>>& ops,
                 const std::vector<std::pair<int, int>>& passes, std::vector<uint64_t> inner,
                 std::vector<uint64_t> outer, std::vector<uint64_t> outer_phases) {
  Stage stage{bits, first, {}, {}, std::move(inner), std::move(outer), std::move(outer_phases)};
  for (const auto& [flip, phase] : ops) stage.ops.push_back({flip, phase});
  size_t done = 0;
  for (const auto& [size, pass_bits] : passes) {
    stage.passes.emplace_back(&stage.ops.at(done), size, pass_bits);
    done += size;
  }
  return stage;
}

class Simulator {
 public:
  Simulator(const std::string& kernel, Table table, std::vector<Register> registers,
            std::vector<LoneQubit> lone_qubits, Readouts readouts, py::function require_memory)
      : kernel_(kernel_named(kernel)),
        plan_(std::move(table), std::move(registers), std::move(lone_qubits), std::move(readouts)),
        require_memory_(std::move(require_memory)),
        P(plan_.table.n_params),
        F(plan_.table.n_features),
        m(plan_.readouts.n_outputs) {}

  Doubles predict(const Doubles& params, const Doubles& features, int threads) const {
    Job job = start(params, features);
    const Doubles outputs = result(job.outputs, {job.n_sets, job.n_samples, m});
    run(job, threads);
    return outputs;
  }

  py::tuple loss_and_grad(const Doubles& params, const Doubles& features, const Doubles& y,
                          int threads) const {
    Job job = start(params, features);
    job.targets = checked("y", y, {job.n_samples, m});
    const Doubles loss = result(job.loss, {job.n_sets}), gradient = result(job.gradient, {job.n_sets, P});
    run(job, threads);
    return py::make_tuple(loss, gradient);
  }

  py::tuple jacobian(const Doubles& params, const Doubles& features, int threads) const {
    Job job = start(params, features);
    const Doubles outputs = result(job.outputs, {job.n_sets, job.n_samples, m});
    const Doubles jacobian = result(job.jacobian, {job.n_sets, job.n_samples, m, P});
    run(job, threads);
    return py::make_tuple(outputs, jacobian);
  }

  Doubles feature_gradient(const Doubles& params, const Doubles& features, int threads) const {
    Job job = start(params, features);
    const Doubles d_features = result(job.d_features, {job.n_sets, job.n_samples, m, F});
    run(job, threads);
    return d_features;
  }

  py::tuple vjp(const Doubles& params, const Doubles& features, const Doubles& cotangent, int threads) const {
    Job job = start(params, features);
    job.cotangent = checked("cotangent", cotangent, {job.n_sets, job.n_samples, m});
    const Doubles gradient = result(job.gradient, {job.n_sets, P});
    const Doubles d_features = result(job.d_features, {job.n_sets, job.n_samples, F});
    run(job, threads);
    return py::make_tuple(gradient, d_features);
  }

 private:
  Job start(const Doubles& params, const Doubles& features) const {
    Job job;
    job.params = checked("params", params, {-1, P});
    job.features = checked("X", features, {-1, F});
    job.n_sets = params.shape(0);
    job.n_samples = features.shape(0);
    return job;
  }

  Doubles result(double*& data, Shape shape) const {
    double bytes = sizeof(double);
    for (const py::ssize_t size : shape) bytes *= size;
    if (bytes > kMaxPrivateBytes) require_memory_(py::int_(py::float_(bytes)), "the result");
    Doubles array(shape);
    data = array.mutable_data();
    return array;
  }

  void run(const Job& job, int threads) const {
    if (const double bytes = state_bytes(plan_, kernel_.lanes, job.derivatives()); bytes > kMaxPrivateBytes) {
      int bits = 0;
      for (const Register& reg : plan_.registers) bits = std::max(bits, reg.bits);
      require_memory_(py::int_(py::float_(bytes)),
                      "a state of 2^" + std::to_string(bits - 1) + " amplitudes");
    }
    Team team(threads, check_signals);
    py::gil_scoped_release unlocked;
    kernel_.run(plan_, job, team);
  }

  const Kernel& kernel_;
  const Plan plan_;
  const py::function require_memory_;
  const py::ssize_t P, F, m;
};

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("usable_cpus", usable_cpus);
  module.def("all_finite", all_finite);
  module.def("kernels", [] {
    py::dict targets;
    for (const Kernel* kernel : usable_kernels()) {
      targets[kernel->name] = py::make_tuple(std::countr_zero(unsigned(kernel->lanes)), kernel->pass_size,
                                             kernel->max_narrow_bits);
    }
    return targets;
  });
  py::class_<Table>(module, "Table").def(py::init(&make_table)).def("chain", chain);
  py::class_<Stage>(module, "Stage").def(py::init(&make_stage));
  py::class_<Measurement>(module, "Measurement").def(py::init<std::vector<Sweep>, Sweep>());
  py::class_<Register>(module, "Register").def(py::init<int, bool, Sweep, std::vector<Measurement>>());
  py::class_<LoneQubit>(module, "LoneQubit").def(py::init<std::vector<uint8_t>, int, int>());
  py::class_<Readouts>(module, "Readouts").def(py::init<decltype(Readouts::polynomials), int, int, bool>());
  py::class_<Simulator>(module, "Simulator")
      .def(py::init<std::string, Table, std::vector<Register>, std::vector<LoneQubit>, Readouts,
                    py::function>())
      .def("predict", &Simulator::predict)
      .def("loss_and_grad", &Simulator::loss_and_grad)
      .def("jacobian", &Simulator::jacobian)
      .def("feature_gradient", &Simulator::feature_gradient)
      .def("vjp", &Simulator::vjp);
}

}  // namespace cqnn
