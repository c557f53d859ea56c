#include "gpudiag/sandbox/sandbox.hpp"

#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "gpudiag/support/format.hpp"
#include "redirect.hpp"

namespace gpudiag {

struct Sandbox::State {
  struct Unfinished {
    Tracee at_entry;
    std::function<void(Tracee&, const Tracee&)> at_return;
    bool has_entered;
  };

  explicit State(Overlay& overlay) : run(overlay) {}

  RedirectedRun run;
  std::map<int, Unfinished> unfinished;
  /// Linux before 4.8, and gVisor, stop once more between the filter and the call. The first call shows which.
  std::optional<bool> stops_at_entry;
};

Sandbox::Sandbox(Overlay& overlay) : state_(std::make_unique<State>(overlay)) {}

Sandbox::~Sandbox() {
  for (const auto& path : state_->run.own_shared_memory) unlink(path.c_str());
}

const std::string& Sandbox::obstacle() const { return state_->run.obstacle; }

std::map<std::string, MadeFile> Sandbox::made_files() const {
  auto files = state_->run.made_files;
  auto& overlay = state_->run.overlay;
  std::error_code ignored;
  for (auto& [path, file] : files)
    file.is_empty = fs::file_size(overlay.real_path(overlay.find(path, false)), ignored) == 0;
  return files;
}

bool Sandbox::install_filter() const {
  // The kernel would write a core file among the real ones.
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  return install_file_call_filter();
}

bool Sandbox::on_call(int thread) {
  auto& run = state_->run;
  const std::lock_guard lock(run.overlay.mutex);
  const Tracee at_entry(thread);
  auto tracee = at_entry;
  const auto refuse = [&](std::string obstacle) {
    run.obstacle = std::move(obstacle);
    tracee.skip(-EPERM);
    tracee.store();
    return false;
  };
  unsigned long message = 0;
  if (ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &message) != 0) return false;  // It has been killed.
  if (message == foreign_call) return refuse("it starts a 32-bit program");
  const auto* call = find_file_call(tracee.number());
  if (call == nullptr) return false;
  Redirect redirect(run, tracee, *call);
  try {
    redirect.decide();
  } catch (const Overlay::NoRoom& file) {
    return refuse(format("it changes {}, and that disk has no room for a copy of {}", file.path,
                         bytes_text(static_cast<double>(file.bytes))));
  } catch (const std::exception& error) {
    return refuse(format("one of its calls could not be redirected ({})", error.what()));
  }
  if (redirect.is_answered || redirect.has_other_arguments) tracee.store();
  // An answer that follows a change of arguments needs those put back too.
  if (!redirect.has_other_arguments && !redirect.at_return && state_->stops_at_entry) return false;
  state_->unfinished.insert_or_assign(
      thread, State::Unfinished{at_entry, std::move(redirect.at_return), redirect.is_answered});
  return true;
}

bool Sandbox::on_return(int thread) {
  const auto found = state_->unfinished.find(thread);
  if (found == state_->unfinished.end()) return false;
  auto& call = found->second;
  Tracee tracee(thread);
  if (!state_->stops_at_entry) state_->stops_at_entry = tracee.is_entering();
  if (*state_->stops_at_entry && !std::exchange(call.has_entered, true)) return true;
  tracee.restore_arguments(call.at_entry);
  const std::lock_guard lock(state_->run.overlay.mutex);
  if (call.at_return) call.at_return(tracee, call.at_entry);
  tracee.store();
  state_->unfinished.erase(found);
  return false;
}

void Sandbox::forget(int thread) { state_->unfinished.erase(thread); }

}  // namespace gpudiag
