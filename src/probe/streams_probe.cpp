#include "gpudiag/support/clock.hpp"
#include "loaded_probe.hpp"
#include "streams_measurement.hpp"

namespace gpudiag {

Evidence probe_streams(const ProbeOptions& options) {
  // Shared among the GPUs. With start-up and the least repeats, the probe then stays under ten seconds.
  constexpr Time time_for_repeats = 5s;
  // A driver without persistence mode can take many seconds to wake each GPU.
  constexpr Time hang_limit = 60s;
  const auto measure = [&](const Driver& driver, const std::vector<Device>& devices) {
    StreamsProbe probe{options.streams, environment("CUDA_LAUNCH_BLOCKING") == "1", {}, {}};
    for (const auto& device : devices) {
      const Time deadline = monotonic_now() + time_for_repeats / static_cast<int>(devices.size());
      probe.gpus.push_back(measure_streams(driver, device, options.streams, deadline));
    }
    return probe;
  };
  return run_on_free_gpus<StreamsProbe>(options, hang_limit, &Evidence::streams_probe, measure);
}

}  // namespace gpudiag
