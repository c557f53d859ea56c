// Starting a program in an overlay.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "redirect.hpp"

namespace gpudiag {
namespace {

/// A daemon or another machine does their work, out of any overlay's reach.
constexpr std::array<std::string_view, 11> remote_launchers{
    "docker", "podman", "nerdctl", "kubectl", "ssh", "srun", "sbatch", "qsub", "bsub", "jsrun", "systemd-run"};
/// Under a seccomp filter, no program can become root.
constexpr std::array<std::string_view, 4> root_launchers{"sudo", "su", "doas", "pkexec"};

template <typename Names>
bool is_among(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

}  // namespace

void Redirect::execute() {
  const auto program = find(call_.name, follows_links());
  if (program.error != 0 || !S_ISREG(program.mode) || access(overlay_.real_path(program).c_str(), X_OK) != 0)
    return read(program);
  const auto name = base_name(program.text);
  if (is_among(remote_launchers, name)) {
    run_.obstacle = format("it starts {}, whose work is done elsewhere; run gpudiag there instead", name);
    return answer(-EPERM);
  }
  if (is_among(root_launchers, name) && geteuid() != 0) {
    run_.obstacle = format("it starts {0}; put {0} in front of gpudiag instead", name);
    return answer(-EPERM);
  }
  run_script(program);
  if (!is_answered && !has_other_arguments) read(program);
}

/// The kernel would look for the interpreter among the real files, and give it the script's real path.
void Redirect::run_script(const Named& script) {
  constexpr std::size_t longest_first_line = 256;
  const auto head = read_file(overlay_.real_path(script), longest_first_line).value_or("");
  if (!starts_with(head, "#!")) return;
  const auto line = trim(split(head, '\n')[0].substr(2));
  const std::string name(line.substr(0, line.find_first_of(" \t")));
  const auto option = trim(line.substr(name.size()));
  const auto interpreter = find_text(name, AT_FDCWD, true);
  if (name.empty() || (!script.rerouted && !interpreter.rerouted)) return;
  if (fails(interpreter.error) || fails(interpreter.exists() ? 0 : ENOENT)) return;

  const int list = call_.name.path + 1;
  std::vector<Address> arguments{tracee_.push(name)};
  if (!option.empty()) arguments.push_back(tracee_.push(option));
  arguments.push_back(tracee_.argument(call_.name.path));
  for (Address at = tracee_.argument(list); tracee_.read_word(at).value_or(0) != 0;) {
    at += sizeof(Address);
    arguments.push_back(tracee_.read_word(at).value_or(0));
  }
  arguments.push_back(0);
  set_text(list, {reinterpret_cast<const char*>(arguments.data()), arguments.size() * sizeof(Address)});
  set_text(call_.name.path, overlay_.real_path(interpreter));
}

}  // namespace gpudiag
