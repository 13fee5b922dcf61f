// cqnn._native. cqnn/_native.pyi describes each name.
#include <string>

#include "arrays.h"
#include "descent.h"
#include "kept.h"
#include "kernel.h"

namespace cqnn {
namespace {

constexpr int kForward = Job::kHessian + 1;  // kPredict, keeping its pass for a gradient
constexpr double kMaxCopiedBytes = 0x1p32;   // fewer threads run, sooner than take more than this together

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

class Simulator {
 public:
  Simulator(const std::string& kernel, py::handle plan, py::handle reading, py::function require_memory)
      : kernel_(kernel_named(kernel)),
        plan_(from_python<Plan>(plan)),
        reading_(from_python<Reading>(reading)),
        require_memory_(std::move(require_memory)),
        P(plan_.table.n_params),
        F(plan_.table.n_features),
        m(plan_.n_outputs),
        kept_bytes_(kernel_.kept_bytes(plan_)) {}

  ~Simulator() { KeptPasses::instance().forget(this); }

  py::tuple run(int threads, int kind, const py::object& sets, const py::object& rows,
                py::object given) const {
    const Doubles params = checked("params", sets, {-1, P}), features = checked("X", rows, {-1, F});
    Job job{};
    job.kind = kind == kForward ? Job::kPredict : Job::Kind(kind);
    job.params = params.data();
    job.features = features.data();
    const py::ssize_t R = job.n_sets = params.shape(0), K = job.n_samples = features.shape(0);
    const auto take = [&](const char* name, Shape shape) {
      const Doubles array = checked(name, given, shape);
      job.given = array.data();
      given = array;  // a converted copy must outlive the job
    };
    Sums sums{};
    const auto filled = [&](const auto&... results) {
      KeptPasses::Loan loan = kind == kForward || job.has_cotangent() ? pass_for(job) : KeptPasses::Loan();
      simulate(job, sums, loan.empty() ? nullptr : loan.front().memory(), threads);
      if (!loan.empty()) KeptPasses::instance().take_back(loan);
      return py::make_tuple(results...);
    };
    switch (job.kind) {
      case Job::kPredict:
        return filled(result(job.outputs, {R, K, m}));
      case Job::kLoss:
        take("y", {K, m});
        return filled(result(sums.loss, {R}), result(sums.gradient, {R, P}));
      case Job::kVjp:
      case Job::kParamVjp:
        take("cotangent", {R, K, m});
        if (job.kind == Job::kParamVjp) return filled(result(sums.gradient, {R, P}));
        return filled(result(sums.gradient, {R, P}), result(job.rows, {R, K, F}));
      case Job::kJacobian:
        return filled(result(job.outputs, {R, K, m}), result(job.rows, {R, K, m, P}));
      case Job::kFisher:
        return filled(result(job.rows, {R, K, P, P}));
      case Job::kHessian:
        take("y", {K, m});
        return filled(result(sums.gradient, {R, P, P}));
      default:
        return filled(result(job.rows, {R, K, m, F}));
    }
  }

  py::object loss_and_grad(int threads, py::handle set, py::handle rows, py::handle targets,
                           bool readout_axis) const {
    if (!is_ready(set) || !is_ready(rows) || !is_ready(targets)) return py::none();
    const auto params = py::reinterpret_borrow<Doubles>(set), X = py::reinterpret_borrow<Doubles>(rows),
               y = py::reinterpret_borrow<Doubles>(targets);
    const py::ssize_t K = has_shape(X, {-1, F}) ? X.shape(0) : 0;
    if (!K || !has_shape(params, {P}) || !(readout_axis ? has_shape(y, {K, m}) : has_shape(y, {K})))
      return py::none();
    const Job job{Job::kLoss, 1, K, params.data(), X.data(), y.data(), nullptr, nullptr, false};
    double loss;
    Sums sums{nullptr, &loss};
    const Doubles gradient = result(sums.gradient, {P});
    simulate(job, sums, nullptr, threads);
    if (!std::isfinite(loss) || !is_ready(gradient)) return py::none();
    return py::make_tuple(loss, gradient);
  }

  double gradient_bytes() const {
    Job job{};
    job.kind = Job::kLoss;
    return kernel_.state_bytes(plan_, reading_, job);
  }

 private:
  Doubles result(double*& data, Shape shape) const {
    double bytes = sizeof(double);
    for (const py::ssize_t size : shape) bytes *= size;
    if (bytes > kMaxPrivateBytes) require_memory_(py::int_(py::float_(bytes)), "the result");
    Doubles array = new_array(shape);
    data = array.mutable_data();
    return array;
  }

  // Room for a prediction's forward pass, or the one that was kept for a gradient.
  KeptPasses::Loan pass_for(const Job& job) const {
    const int64_t width = plan_.wide ? 1 : kernel_.lanes, n_words = (job.n_samples + width - 1) / width;
    const double bytes = double(kept_bytes_) * n_words * job.n_sets;
    if (!bytes || bytes > KeptPasses::kMaxBytesEach) return {};
    const KeptPasses::Arguments given{this,
                                      job.n_samples,
                                      {job.params, size_t(job.n_sets * P)},
                                      {job.features, size_t(job.n_samples * F)},
                                      size_t(bytes)};
    return job.derivatives() ? KeptPasses::instance().find(given) : KeptPasses::instance().room_for(given);
  }

  void simulate(const Job& job, Sums sums, void* kept, int threads) const {
    if (const double bytes = kernel_.state_bytes(plan_, reading_, job); bytes > kMaxPrivateBytes) {
      // Threads share a wide state. Anything else, each has for itself.
      const double n_words = std::ceil(double(job.n_samples) / kernel_.lanes) * job.n_sets;
      const double most = std::min<double>(n_words, Team(threads, nullptr).size());
      const int copies = plan_.wide ? 1 : std::max(1.0, std::min(most, kMaxCopiedBytes / bytes));
      if (!plan_.wide) threads = copies;
      int bits = 0;
      for (const Register& reg : plan_.registers) bits = std::max(bits, reg.bits);
      require_memory_(
          py::int_(py::float_(bytes * copies)),
          bits ? "a state of 2^" + std::to_string(bits - 1) + " amplitudes" : "the operator sweep");
    }
    Team team(threads, check_signals);
    const WithoutGil unlocked;
    kernel_.run(plan_, reading_, job, sums, kept, team);
  }

  const Kernel& kernel_;
  const Plan plan_;
  const Reading reading_;
  const py::function require_memory_;
  const py::ssize_t P, F, m;
  const size_t kept_bytes_;
};

}  // namespace

PYBIND11_MODULE(_native, module) {
  module.def("usable_cpus", usable_cpus);
  module.def("is_ready", is_ready);
  module.def("adam_step", adam_step);
  module.def("rows_exceed", rows_exceed);
  module.def("kernels", [] {
    py::dict lane_bits;
    for (const Kernel* kernel : usable_kernels())
      lane_bits[kernel->name] = std::countr_zero(unsigned(kernel->lanes));
    return lane_bits;
  });
  py::class_<Simulator>(module, "Simulator")
      .def(py::init<std::string, py::handle, py::handle, py::function>())
      .def("run", &Simulator::run)
      .def("loss_and_grad", &Simulator::loss_and_grad)
      .def("gradient_bytes", &Simulator::gradient_bytes);
}

}  // namespace cqnn
