#pragma once

#include <vector>

#include "gpudiag/replay/program.hpp"

namespace gpudiag {

/// Steps of a program, in order.
using Steps = std::vector<Index>;

/// The call is no longer made. What it enqueued keeps its place, and takes no time.
void drop_call(Program& program, Index step);
/// The call returns as soon as its work is enqueued.
void make_asynchronous(Program& program, Index step);
/// The edges of this kind that these steps cause no longer hold.
void drop_edges(Program& program, Link link, const Steps& causes);
/// The steps that cause edges of this kind.
Steps causes_of(const Program& program, Link link);
/// Each unbroken run of these steps in a chain becomes one launch of a graph.
void make_graphs(Program& program, const Steps& steps);

/// For each step, the next one in its chain.
std::vector<Index> next_in_chain(const Program& program);

}  // namespace gpudiag
