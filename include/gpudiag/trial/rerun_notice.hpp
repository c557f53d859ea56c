#pragma once

#include <string>

namespace gpudiag {

/// Throws InputError if a pipe feeds standard input, which a second run could not read again.
void refuse_piped_input();

/// Says that the command will run, as in "2 times", and what that leaves behind.
void announce_reruns(const std::string& how_often, bool in_place);

}  // namespace gpudiag
