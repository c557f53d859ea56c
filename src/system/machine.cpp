#include "gpudiag/system/machine.hpp"

#include <sys/utsname.h>

#include "gpudiag/support/text.hpp"

namespace gpudiag {

fs::path system_path(const std::string& path) { return environment("GPUDIAG_SYSROOT") + path; }

std::map<std::string, std::string> machine_facts() {
  std::map<std::string, std::string> facts;
  utsname system{};
  if (uname(&system) == 0) facts["architecture"] = system.machine;

  // "NVRM version: NVIDIA UNIX x86_64 Kernel Module  580.65.06  Sun Jul 27 ..."
  const auto driver = read_file(system_path("/proc/driver/nvidia/version")).value_or("");
  for (const auto word : words(split(driver, '\n')[0])) {
    if (is_digit(word[0]) && contains(word, ".")) facts.emplace("driver_version", word);
  }
  const auto release = read_file(system_path("/etc/os-release")).value_or("");
  if (const auto name = after(release, "PRETTY_NAME=\"")) facts["os"] = split(*name, '"')[0];
  if (fs::exists(system_path("/etc/nv_tegra_release"))) {
    const auto model = read_file(system_path("/proc/device-tree/model")).value_or("Jetson");
    facts["board"] = split(model, '\0')[0];
  }
  return facts;
}

}  // namespace gpudiag
