#pragma once

#include "gpudiag/support/files.hpp"

namespace gpudiag {

/// Puts the embedded tracer where a process can load it: the user's cache, or else `scratch`.
/// Throws InputError if this build has no tracer, or no folder allows programs.
fs::path extract_tracer(const fs::path& scratch);

}  // namespace gpudiag
