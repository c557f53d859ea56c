#pragma once

#include <vector>

#include "stacks.hpp"

namespace gpudiag::tracer {

/// Asks this process's Python, if it has one, to let `python_stack_of` in until it exits. It never waits.
void offer_python_sampling();

/// The frames of another thread, innermost first, through Python's public API; none if they cannot be had.
/// It waits for the GIL, so only a thread of the tracer's own may call it.
std::vector<Stack::Script> python_stack_of(unsigned long thread);

}  // namespace gpudiag::tracer
