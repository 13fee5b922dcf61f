// Prints the multiply-adds on doubles that all cores together can do in a second.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Word = double __attribute__((vector_size(8 * LANES)));
constexpr int kChains = 12;  // independent sums, enough to hide the latency
constexpr long kSteps = 20'000'000;
volatile double factor = 0.5, sink;

void multiply_and_add() {
  Word sums[kChains], scale = Word{} + factor, total{};
  for (int chain = 0; chain < kChains; ++chain) sums[chain] = scale * double(chain);
  for (long step = 0; step < kSteps; ++step) {
    for (Word& sum : sums) sum = sum * scale + scale;
  }
  for (const Word& sum : sums) total += sum;
  for (int lane = 0; lane < LANES; ++lane) sink = total[lane];
}

int main(int, char** arguments) {
  std::vector<std::thread> threads(std::atoi(arguments[1]));
  const auto start = std::chrono::steady_clock::now();
  for (std::thread& thread : threads) thread = std::thread(multiply_and_add);
  for (std::thread& thread : threads) thread.join();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("%g\n", threads.size() * kSteps * kChains * LANES / time.count());
}
