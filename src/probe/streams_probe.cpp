
#include <algorithm>

#include "gpudiag/probe/probe.hpp"
#include "gpudiag/support/clock.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/system/isolated.hpp"
#include "gpudiag/system/machine.hpp"
#include "messages.hpp"
#include "streams_measurement.hpp"

namespace gpudiag {
namespace {

/// Shared among the GPUs. With start-up and the least repeats, the probe then stays under ten seconds.
constexpr Time time_for_repeats = 5s;
/// A driver without persistence mode can take many seconds to wake each GPU.
constexpr Time hang_limit = 60s;

std::string measure_all(const ProbeOptions& options) {
  const Driver driver;
  StreamsProbe probe{options.streams, environment("CUDA_LAUNCH_BLOCKING") == "1", {}, {}};
  const auto devices = free_devices(driver, options.devices, options.force, probe.skipped);
  for (const auto& device : devices) {
    probe.gpus.push_back(measure_streams(driver, device, options.streams,
                                         monotonic_now() + time_for_repeats / static_cast<int>(devices.size())));
  }
  int version = 0;
  driver.version(&version);
  return nlohmann::json{{"probe", probe}, {"devices", devices}, {"cuda_version", cuda_version_text(version)}}
      .dump();
}

}  // namespace

Evidence probe_streams(const ProbeOptions& options) {
  Evidence evidence;
  evidence.system = machine_facts();
  try {
    const auto answer = nlohmann::json::parse(
        run_isolated([&] { return measure_all(options); }, options.timeout.value_or(hang_limit)));
    evidence.streams_probe = answer["probe"].get<StreamsProbe>();
    answer["devices"].get_to(evidence.timeline.devices);
    answer["cuda_version"].get_to(evidence.system["cuda_version"]);
  } catch (const DriverError& error) {
    evidence.driver_failure = DriverFailure{error.cause, error.what()};
  }
  return evidence;
}

}  // namespace gpudiag
