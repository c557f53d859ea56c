#include <nlohmann/json.hpp>
#include <numeric>

#include "gpudiag/probe/isolated.hpp"
#include "gpudiag/probe/probe.hpp"
#include "gpudiag/record/identity.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/system/machine.hpp"
#include "gpudiag/system/nvml.hpp"
#include "streams_measurement.hpp"

// The child sends its results to the parent as JSON.
template <>
struct nlohmann::adl_serializer<gpudiag::Time> {
  static void to_json(json& out, gpudiag::Time time) { out = time.count(); }
  static void from_json(const json& in, gpudiag::Time& time) { time = gpudiag::Time(in.get<std::int64_t>()); }
};

namespace gpudiag {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Device, ordinal, name, major, minor, sms, memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamsMeasurement::Scaling, streams, small_speedup, filling_speedup,
                                   concurrency)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamsMeasurement::Link, pinned_bytes_per_s, pageable_bytes_per_s, overlap)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamsMeasurement, ordinal, scaling, upload, download, launch, stable)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StreamsProbe, streams, launch_blocking, gpus, skipped)

namespace {

/// Shared among the GPUs. With start-up and the least repeats, the probe then stays under ten seconds.
constexpr Time time_for_repeats = 5s;
/// A driver without persistence mode can take many seconds to wake each GPU.
constexpr Time hang_limit = 60s;

std::vector<int> chosen_devices(const Driver& driver, std::vector<int> asked) {
  int count = 0;
  driver.device_count(&count);
  if (count == 0) throw DriverError({DriverFailure::Cause::other, "The driver reports no GPU."});
  for (const int ordinal : asked) {
    if (ordinal >= count)
      throw InputError(format("--devices: there is no GPU {}. CUDA sees {}, counted from 0.", ordinal, count));
  }
  if (!asked.empty()) return asked;
  asked.resize(static_cast<std::size_t>(count));
  std::iota(asked.begin(), asked.end(), 0);
  return asked;
}

std::string measure_all(const ProbeOptions& options) {
  const Driver driver;
  StreamsProbe probe{options.streams, environment("CUDA_LAUNCH_BLOCKING") == "1", {}, {}};
  std::vector<Device> devices;
  for (const int ordinal : chosen_devices(driver, options.devices)) {
    const auto others = options.force ? 0 : compute_processes_on(driver.bus_id(ordinal)).value_or(0);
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
  return nlohmann::json{{"probe", probe},
                        {"devices", devices},
                        {"cuda_version", format("{}.{}", version / 1000, version % 1000 / 10)}}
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
