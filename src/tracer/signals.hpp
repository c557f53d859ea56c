#pragma once

namespace gpudiag::tracer {

/// Has each fatal signal that the program does not handle finish the recording before it takes effect.
void flush_on_fatal_signals();

}  // namespace gpudiag::tracer
