#pragma once

#include <vector>

#include "python_stack.hpp"
#include "stacks.hpp"

namespace gpudiag::tracer {

/// Asks this process's Python, if it has one, to let `python_stack_of` in until it exits. It never waits.
void offer_python_sampling();

/// The frames of another thread, innermost first, through Python's public API; none if they cannot be had.
/// It waits for the GIL, so only a thread of the tracer's own may call it.
///
/// That wait tends to end on the next line that lets the GIL go, which is not where the time went. So the lines are
/// those of a `glimpse` from before it, if there is one, less any frames whose code Python has not yet shown to a
/// sample.
std::vector<Stack::Script> python_stack_of(unsigned long thread, const std::vector<PythonFrame>& glimpse);

}  // namespace gpudiag::tracer
