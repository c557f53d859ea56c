#include <dlfcn.h>

#include "gpudiag/probe/bench.hpp"
#include "gpudiag/probe/isolated.hpp"
#include "gpudiag/probe/probe.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/system/frameworks.hpp"
#include "gpudiag/system/machine.hpp"
#include "gpudiag/system/nvml.hpp"
#include "gpudiag/system/plumbing.hpp"
#include "gpudiag/system/procfs.hpp"
#include "messages.hpp"

namespace gpudiag {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessOnGpu, gpu, pid, name, bytes, computes)

namespace {

using Cause = DriverFailure::Cause;
constexpr Time hang_limit = 60s;

/// Which libcuda is loaded, and its version. This works even where cuInit fails.
std::string identify_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  void* init = library != nullptr ? dlsym(library, "cuInit") : nullptr;
  Dl_info where{};
  if (init == nullptr || dladdr(init, &where) == 0) return nlohmann::json{"not found", 0}.dump();
  int version = 0;
  if (auto* get = reinterpret_cast<int (*)(int*)>(dlsym(library, "cuDriverGetVersion"))) get(&version);
  std::error_code ignored;
  return nlohmann::json{fs::canonical(where.dli_fname, ignored).string(), version}.dump(
      -1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// One tiny kernel is no load, so GPUs that others use are checked too.
std::string check_gpus(const ProbeOptions& options) {
  const Driver driver;
  std::vector<Device> devices;
  std::vector<ProcessOnGpu> processes;
  for (const int ordinal : chosen_devices(driver, options.devices)) {
    devices.push_back(driver.describe(ordinal));
    for (auto& process : processes_on(driver.bus_id(ordinal))) {
      process.gpu = ordinal;
      // In a container the driver may give the host's pids, which name nothing here.
      if (const auto status = process_status(process.pid)) process.name = status->name;
      processes.push_back(process);
    }
    constexpr Bench::Shape shape{2, 32, 100};
    const Bench bench(driver, ordinal, 1, 1);
    bench.clear_slots();
    bench.time([&] { bench.launch(shape, 0, 0); });
    bench.checked_slots(shape, 1);
  }
  return nlohmann::json{devices, processes}.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

/// The variable is to blame only if the GPUs work without it.
DriverFailure without_the_variable(DriverFailure failure, Time limit) {
  try {
    run_isolated([] { return unsetenv("CUDA_VISIBLE_DEVICES") == 0 ? check_gpus({}) : ""; }, limit);
    failure.message += " Without that variable, a kernel runs.";
    return failure;
  } catch (const DriverError& error) {
    return {error.cause, error.what()};
  }
}

void check_driver(const ProbeOptions& options, Evidence& evidence) {
  auto& probe = *evidence.usage_probe;
  const Time limit = options.timeout.value_or(hang_limit);
  const auto plumbing = inspect_plumbing();
  probe.chain = plumbing.links;
  try {
    const auto library = nlohmann::json::parse(run_isolated(identify_driver, limit));
    library[1].get_to(probe.cuda_version);
    probe.chain.emplace_back("libcuda", library[0].get<std::string>());
    if (probe.cuda_version != 0) evidence.system["cuda_version"] = cuda_version_text(probe.cuda_version);
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES"))
      probe.chain.emplace_back("CUDA_VISIBLE_DEVICES", format("\"{}\"", visible));
    const auto answer = nlohmann::json::parse(run_isolated([&] { return check_gpus(options); }, limit));
    answer[0].get_to(evidence.timeline.devices);
    answer[1].get_to(probe.processes);
    for (const auto& device : evidence.timeline.devices)
      probe.chain.emplace_back(format("GPU {}", device.ordinal), device.name + ": a kernel ran rightly");
  } catch (const DriverError& error) {
    auto& failure = evidence.driver_failure.emplace(DriverFailure{error.cause, error.what()});
    if (failure.cause == Cause::hidden) failure = without_the_variable(failure, limit);
    if (plumbing.broken && (failure.cause == Cause::no_driver || failure.cause == Cause::other)) {
      failure = {plumbing.broken->cause, plumbing.broken->message + " " + failure.message};
    }
  }
}

}  // namespace

Evidence probe_usage(const ProbeOptions& options) {
  Evidence evidence;
  evidence.system = machine_facts();
  auto& probe = evidence.usage_probe.emplace();
  std::optional<std::vector<std::string>> folders;
  // In an active environment "python" is the one that the user runs.
  for (const auto& python :
       options.python.empty() ? std::vector<std::string>{"python", "python3"} : std::vector{options.python}) {
    if (!folders && (folders = python_path(python))) probe.python = python;
  }
  if (!folders && !options.python.empty())
    throw InputError(format("--python: {} could not be run as a Python.", options.python));

  check_driver(options, evidence);
  const auto& devices = evidence.timeline.devices;
  const auto gpu = devices.empty()
                       ? std::nullopt
                       : std::optional(CodeTarget{devices[0].major * 10 + devices[0].minor, probe.cuda_version});
  if (folders) probe.frameworks = find_frameworks(*folders, gpu);
  return evidence;
}

}  // namespace gpudiag
