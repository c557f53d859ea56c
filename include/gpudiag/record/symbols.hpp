#pragma once

#include <string>
#include <string_view>

#include "gpudiag/sandbox/overlay.hpp"
#include "gpudiag/wire/block.hpp"

namespace gpudiag {

/// Looks up every native frame of `pieces` in the files on this machine, and gives the blocks that hold the names.
std::string resolve_symbols(std::string_view pieces, wire::BlockWriter& writer, Overlay* overlay = nullptr);

}  // namespace gpudiag
