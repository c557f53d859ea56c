#pragma once

#include <string>

#include "gpudiag/rules/advice.hpp"

namespace gpudiag {

/// "install ...": a build of PyTorch that has code for the audience's GPU, and that runs under a driver for this
/// CUDA version. Either may be unknown. Empty if no such build is known.
std::string install_a_fitting_torch(const Audience& audience, int driver_cuda_version);

}  // namespace gpudiag
