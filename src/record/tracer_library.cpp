#include "gpudiag/record/tracer_library.hpp"

#include "gpudiag/support/embedded.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"

namespace gpudiag {

fs::path extract_tracer(const fs::path& scratch) {
  const auto tracer = embedded_file("tracer");
  if (!tracer) {
    throw InputError(
        "this gpudiag was built without CUPTI's headers, so it reads files but cannot trace. Install the CUDA "
        "Toolkit (11.4 or later, with CUPTI) and build again.");
  }
  const auto name = format("libgpudiag-tracer-{:016x}.so", std::hash<std::string_view>{}(*tracer));
  for (const auto& folder : {user_folder("XDG_CACHE_HOME", ".cache"), std::optional(scratch)}) {
    if (!folder || !allows_programs(*folder)) continue;
    try {
      if (read_file(*folder / name) != *tracer) write_file(*folder / name, *tracer, 0700);
      return *folder / name;
    } catch (const InputError&) {
      continue;
    }
  }
  throw InputError(
      "the tracer needs a writable folder that is not mounted noexec. Set XDG_CACHE_HOME or GPUDIAG_TMPDIR to "
      "one.");
}

}  // namespace gpudiag
