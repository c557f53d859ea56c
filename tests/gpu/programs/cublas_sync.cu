// Small, deep matrix products, which leave most of the GPU free.
#include <cublas_v2.h>

#include "harness.cuh"

int main(int argc, char** argv) {
  constexpr int side = 64;
  constexpr int depth = 65536;
  const auto lanes = make_lanes();
  float* matrix = nullptr;
  check(cudaMalloc(&matrix, sizeof(float) * side * depth));
  check(cudaMemset(matrix, 0, sizeof(float) * side * depth));
  std::vector<cublasHandle_t> handles(lane_count);
  const auto multiply = [&](int lane) {
    const float one = 1;
    const float zero = 0;
    // The batched form does not split the depth over more blocks.
    if (cublasSgemmStridedBatched(handles[lane], CUBLAS_OP_N, CUBLAS_OP_T, side, side, depth, &one, matrix, side, 0,
                                  matrix, side, 0, &zero, lanes[lane].device, side, side * side,
                                  2) != CUBLAS_STATUS_SUCCESS)
      std::exit(1);
  };
  for (int i = 0; i < lane_count; ++i) {
    cublasCreate(&handles[i]);
    cublasSetStream(handles[i], lanes[i].stream);
    multiply(i);
  }
  check(cudaDeviceSynchronize());
  return time_loops(argc, argv, 100, [&](bool fixed) {
    for (int i = 0; i < lane_count; ++i) {
      multiply(i);
      if (!fixed) cudaDeviceSynchronize();  // fault
    }
    wait_for(lanes);
  });
}
