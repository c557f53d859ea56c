#pragma once

#include <map>
#include <string>

#include "gpudiag/model/machine.hpp"

namespace gpudiag {

bool is_jetson();

/// On a Jetson, adds its board, release, power mode and clocks. It reads only files, so it needs no working GPU.
void read_jetson(Machine& machine, std::map<std::string, std::string>& facts);

}  // namespace gpudiag
