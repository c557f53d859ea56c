#pragma once

#include "gpudiag/model/assembler.hpp"

namespace gpudiag {

/// Sorts the tables, joins operations, targets and sites to their calls, and leaves only outermost calls.
void link_timeline(Timeline& timeline, const std::vector<Assembler::Target>& targets,
                   const std::vector<Assembler::SiteSample>& samples);

}  // namespace gpudiag
