
#include <algorithm>

#include "gpudiag/probe/isolated.hpp"
#include "gpudiag/probe/probe.hpp"
#include "gpudiag/record/identity.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/system/machine.hpp"
#include "gpudiag/system/nvml.hpp"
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
  std::vector<Device> devices;
  for (const int ordinal : chosen_devices(driver, options.devices)) {
    const auto listed = options.force ? std::vector<ProcessOnGpu>() : processes_on(driver.bus_id(ordinal));
    const auto others = static_cast<std::size_t>(
        std::count_if(listed.begin(), listed.end(), [](const auto& one) { return one.computes; }));
    if (others == 0) devices.push_back(driver.describe(ordinal));
    if (others != 0)
      probe.skipped.push_back(
          format("GPU {} was left alone, as it is in use by {}.", ordinal, counted(others, "other process")));
  }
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
    evidence.driver_failure = {error.cause, error.what()};
  }
  return evidence;
}

}  // namespace gpudiag
