// Usage: launches COUNT [SECONDS]. Waits that long with CUDA started, launches that many empty kernels, and prints
// the time of one, then its resident memory after a fifth of them and at its peak.
#include <fstream>
#include <thread>

#include "../../tests/gpu/programs/harness.cuh"

__global__ void empty() {}

double bytes_of(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) continue;
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

int main(int argc, char** argv) {
  const long count = argc > 1 ? std::atol(argv[1]) : 10;
  empty<<<1, 1>>>();
  check(cudaDeviceSynchronize());
  if (argc > 2) std::this_thread::sleep_for(std::chrono::duration<double>(std::atof(argv[2])));
  if (count > 1000) settle_on_fastest_cpu();
  double early = 0;
  const auto start = std::chrono::steady_clock::now();
  for (long i = 0; i < count; ++i) {
    empty<<<1, 1>>>();
    if (i == count / 5) early = bytes_of("VmRSS:");
  }
  check(cudaDeviceSynchronize());
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("result %g %.0f %.0f\n", taken.count() / static_cast<double>(count), early, bytes_of("VmHWM:"));
  return 0;
}
