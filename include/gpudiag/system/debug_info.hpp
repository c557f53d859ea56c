#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "gpudiag/model/timeline.hpp"

namespace gpudiag {

/// The function, file and line of the call before each return address in an ELF file, innermost inlined function
/// first. Nothing, if the file is no longer the one with `build_id`. No debug server is ever asked.
std::map<std::uint64_t, std::vector<Site>> resolve_return_addresses(const std::string& path,
                                                                    const std::string& build_id,
                                                                    const std::set<std::uint64_t>& addresses);

}  // namespace gpudiag
