#pragma once

#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"
#include "gpudiag/record/block.hpp"

namespace gpudiag {

/// Variables through which gpudiag tells its tracer what to do.
namespace tracer_variable {
inline constexpr const char* folder = "GPUDIAG_RECORD_FOLDER";
inline constexpr const char* start = "GPUDIAG_RECORD_START";  ///< Nanoseconds on the monotonic clock.
inline constexpr const char* stop = "GPUDIAG_RECORD_STOP";
inline constexpr const char* cupti = "GPUDIAG_CUPTI";  ///< Set by the user, to choose a libcupti.
}  // namespace tracer_variable

Time monotonic_now();

/// Replaces whatever looks like a password, token or key with "***".
std::vector<std::string> mask_secrets(const std::vector<std::string>& arguments);

/// Writes the host, boot id, parent and start time of this process.
void write_identity(wire::BlockWriter& writer);
/// Writes the rank, and those environment variables that change how CUDA behaves. No others are ever recorded.
void write_environment(wire::BlockWriter& writer);

}  // namespace gpudiag
