#include "signals.hpp"

#include <cerrno>
#include <csignal>

#include "session.hpp"

namespace gpudiag::tracer {
namespace {

/// The dying thread may hold a lock that CUPTI needs, so the wait for the flush must end.
constexpr Time patience = 2s;

void on_fatal_signal(int signal, siginfo_t* /*info*/, void* /*context*/) {
  const int saved_errno = errno;
  struct sigaction installed {};
  sigaction(signal, nullptr, &installed);
  // A program that has since installed its own handler may pass the signal on to this one, and mean to live.
  const bool fatal = installed.sa_sigaction == on_fatal_signal;
  if (auto* session = Session::current()) fatal ? session->finish(patience) : session->flush_now(patience);
  if (fatal) {
    std::signal(signal, SIG_DFL);
    raise(signal);
  }
  errno = saved_errno;
}

}  // namespace

void flush_on_fatal_signals() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM, SIGINT, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace gpudiag::tracer
