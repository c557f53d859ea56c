#pragma once

#include <csignal>
#include <optional>

#include "gpudiag/model/time.hpp"

namespace gpudiag {

/// Holds back the signals that concern a child or end a wait, so that one loop can wait for all of them.
class HeldSignals {
 public:
  HeldSignals() : child_handler_(std::signal(SIGCHLD, SIG_DFL)) {
    sigemptyset(&held_);
    for (const int signal : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP}) sigaddset(&held_, signal);
    sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    while (wait(0ns)) {
    }  // One that ended the child must not end us too, before the report.
    restore();
  }

  void restore() const {
    std::signal(SIGCHLD, child_handler_);
    sigprocmask(SIG_SETMASK, &before_, nullptr);
  }

  std::optional<siginfo_t> wait(Time limit) const {
    siginfo_t info{};
    const timespec patience{limit / 1s, (limit % 1s).count()};
    return sigtimedwait(&held_, &info, &patience) > 0 ? std::optional(info) : std::nullopt;
  }

 private:
  sighandler_t child_handler_;
  sigset_t held_{};
  sigset_t before_{};
};

}  // namespace gpudiag
