#pragma once

#include <optional>
#include <string_view>

namespace gpudiag {

/// A file that the build put into the binary: "tracer", "demo", "kernels.ptx", or a page such as "host-sync.md".
std::optional<std::string_view> embedded_file(std::string_view name);

}  // namespace gpudiag
