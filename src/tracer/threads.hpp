#pragma once

#include <cerrno>
#include <ctime>
#include <functional>

#include "gpudiag/support/clock.hpp"

namespace gpudiag::tracer {

int this_thread_id();

/// Starts a thread of the tracer's own, which takes none of the program's signals.
void start_thread(const char* name, std::function<void()> body);
/// Whether the program's last thread has left through pthread_exit, so that only the tracer's keep it alive.
bool only_own_threads_remain();

/// Like pthread_atfork, whose handlers are dropped as the process exits, while other threads may still fork.
void on_every_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// Marks the time that a thread spends in the tracer's code, so that a fault there is known to be gpudiag's.
/// It also keeps the program's errno.
class InTracer {
 public:
  InTracer();
  InTracer(const InTracer&) = delete;
  InTracer& operator=(const InTracer&) = delete;
  ~InTracer();

  /// Safe in a signal handler.
  static bool now();

 private:
  int errno_ = errno;
  void* outer_;
};

}  // namespace gpudiag::tracer
