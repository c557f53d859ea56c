#include "gpudiag/system/process_files.hpp"

#include "gpudiag/support/files.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/system/machine.hpp"

namespace gpudiag {
namespace {

fs::path file_of(int pid, const char* name) { return fs::path("/proc") / std::to_string(pid) / name; }

std::vector<std::string> strings_in(const fs::path& file) {
  const auto text = read_file(file).value_or("");
  const auto parts = split(text, '\0');
  return {parts.begin(), parts.end() - (parts.back().empty() ? 1 : 0)};
}

}  // namespace

std::vector<std::string> mapped_files(int pid) {
  const auto maps = read_file(file_of(pid, "maps")).value_or("");
  std::vector<std::string> files;
  for (const auto line : split(maps, '\n')) {
    const auto path = line.find(" /");
    if (path != std::string_view::npos && contains(line.substr(0, path), "xp "))
      files.emplace_back(line.substr(path + 1));
  }
  return files;
}

std::optional<bool> has_opened_gpu(int pid) {
  std::error_code error;
  bool any_seen = false;
  for (fs::directory_iterator entry(file_of(pid, "fd"), error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::error_code ignored;
    const auto target = fs::read_symlink(entry->path(), ignored).string();
    any_seen |= !target.empty();
    // NVML and a desktop open /dev/nvidiactl too, so that one tells nothing.
    for (const char* node : {"/dev/nvidia-uvm", "/dev/nvgpu/", "/dev/nvhost-ctrl-gpu", "/dev/dxg"}) {
      if (contains(target, node)) return true;
    }
  }
  return any_seen ? std::optional(false) : std::nullopt;
}

std::vector<std::string> arguments_of(int pid) { return strings_in(file_of(pid, "cmdline")); }

std::optional<std::string> variable_of(int pid, const std::string& name) {
  for (const auto& entry : strings_in(file_of(pid, "environ"))) {
    if (starts_with(entry, name + "=")) return entry.substr(name.size() + 1);
  }
  return std::nullopt;
}

std::string quota_file_of(int pid) {
  const auto groups = read_file(file_of(pid, "cgroup")).value_or("");
  for (const auto line : split(groups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() < 3) continue;
    // Version 2 names no controller. A container sees its own group at the top.
    const auto top = system_path(fields[1].empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/" + std::string(fields[1]));
    for (auto group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      for (const char* limit : {"cpu.max", "cpu.cfs_quota_us"}) {
        if (leading_number(read_file(top / group / limit).value_or("")) > 0) return top / group / "cpu.stat";
      }
      if (group.empty()) break;
    }
  }
  return "";
}

std::optional<QuotaUse> read_quota(const std::string& file) {
  const auto text = read_file(file).value_or("");
  const auto periods = leading_number(after(text, "nr_periods").value_or(""));
  const auto throttled = leading_number(after(text, "nr_throttled").value_or(""));
  if (!periods || !throttled) return std::nullopt;
  return QuotaUse{static_cast<std::int64_t>(*periods), static_cast<std::int64_t>(*throttled)};
}

}  // namespace gpudiag
