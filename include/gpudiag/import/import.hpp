#pragma once

#include <string>
#include <vector>

#include "gpudiag/model/assembler.hpp"

namespace gpudiag {

/// Reads recordings, traces and logs, each known by its content. A folder means the files in it, and "-" standard
/// input. Throws InputError, with the file's name, for one that cannot be read.
Evidence import_files(const std::vector<std::string>& paths,
                      std::size_t max_events = Assembler::default_max_events);

/// The same for one input that is already in memory, and not gzipped.
Evidence import_bytes(std::string bytes, std::size_t max_events = Assembler::default_max_events);

}  // namespace gpudiag
