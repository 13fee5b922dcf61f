// Forward passes, kept for the gradients that follow them.
//
// A pass is found again by its arguments, so no framework has to carry it, and one that was dropped is simply
// run again, with the same bits. The GIL guards the store, and a pass leaves it while a job uses it.
#pragma once

#include <algorithm>
#include <cstring>
#include <list>
#include <span>
#include <vector>

namespace cqnn {

class KeptPasses {
 public:
  static constexpr size_t kMaxBytes = 1 << 26, kMaxBytesEach = 1 << 25, kMaxCount = 32;

  struct Arguments {
    const void* simulator;
    int64_t n_samples;
    std::span<const double> params, features;
    size_t bytes;  // of what the pass finds
  };

  class Pass {
   public:
    void* memory() { return lines_.data(); }

   private:
    friend KeptPasses;

    struct alignas(64) Line {
      char bytes[64];
    };

    bool has(const Arguments& given) const {
      return is_waiting_ && simulator_ == given.simulator && n_samples_ == given.n_samples &&
             bytes_ == given.bytes && same_bits(params_, given.params) &&
             same_bits(features_, given.features);
    }

    size_t size() const {
      return lines_.capacity() * sizeof(Line) + (params_.capacity() + features_.capacity()) * sizeof(double);
    }

    bool is_waiting_ = false;
    const void* simulator_ = nullptr;
    int64_t n_samples_ = 0;
    size_t bytes_ = 0;
    std::vector<double> params_, features_;
    std::vector<Line> lines_;
  };

  using Loan = std::list<Pass>;  // of one pass, or of none

  // Never destroyed, since simulators may outlive it at exit.
  static KeptPasses& instance() {
    static KeptPasses* passes = new KeptPasses;
    return *passes;
  }

  // Room for a new pass. That of the latest one to be used up is probably still in the cache.
  Loan room_for(const Arguments& given) {
    Loan loan = lend([](const Pass& pass) { return !pass.is_waiting_; });
    if (loan.empty() && !passes_.empty() && (passes_.size() >= kMaxCount || size() + given.bytes > kMaxBytes))
      loan.splice(loan.end(), passes_, std::prev(passes_.end()));
    Pass& pass = loan.empty() ? loan.emplace_back() : loan.front();
    pass.is_waiting_ = true;
    pass.simulator_ = given.simulator;
    pass.n_samples_ = given.n_samples;
    pass.bytes_ = given.bytes;
    pass.params_.assign(given.params.begin(), given.params.end());
    pass.features_.assign(given.features.begin(), given.features.end());
    if (const size_t n_lines = given.bytes / sizeof(Pass::Line) + 1; n_lines > pass.lines_.size())
      pass.lines_ = std::vector<Pass::Line>(n_lines);
    return loan;
  }

  // The pass with these arguments, if it was kept. It counts as used up.
  Loan find(const Arguments& given) {
    Loan loan = lend([&](const Pass& pass) { return pass.has(given); });
    for (Pass& pass : loan) pass.is_waiting_ = false;
    return loan;
  }

  void take_back(Loan& loan) {
    passes_.splice(passes_.begin(), loan);
    while (passes_.size() > kMaxCount || size() > kMaxBytes) passes_.pop_back();
  }

  void forget(const void* simulator) {
    passes_.remove_if([&](const Pass& pass) { return pass.simulator_ == simulator; });
  }

 private:
  static bool same_bits(std::span<const double> a, std::span<const double> b) {
    return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size_bytes()) == 0);
  }

  Loan lend(auto suits) {
    Loan loan;
    const auto found = std::find_if(passes_.begin(), passes_.end(), suits);
    if (found != passes_.end()) loan.splice(loan.end(), passes_, found);
    return loan;
  }

  size_t size() const {
    size_t bytes = 0;
    for (const Pass& pass : passes_) bytes += pass.size();
    return bytes;
  }

  std::list<Pass> passes_;  // the latest first
};

}  // namespace cqnn
