#pragma once

#include <string_view>

#include "gpudiag/model/assembler.hpp"

namespace gpudiag {

/// Adds a recording, or a piece of one, to the evidence. Damage becomes gaps in the capture.
/// Throws InputError if no block can be read.
void read_recording(std::string_view bytes, Assembler& assembler);

}  // namespace gpudiag
