#pragma once

#include <atomic>

#include "threads.hpp"

namespace gpudiag::tracer {

/// Keeps some work of one thread of the tracer's apart from something that the program's threads do, such as a
/// fork. It takes no lock, and no wait is endless: a crash handler may come here on a thread that is in the tracer.
class Turns {
 public:
  /// These two run on the program's threads, any number at once.
  void enter() {
    ++under_way_;
    poll_until(patience, [this] { return !working_; });
  }
  void leave() { --under_way_; }

  /// Does the work unless a thread of the program's has entered, and gives whether it did.
  template <typename Work>
  bool try_to(Work work) {
    working_ = true;
    const bool is_free = under_way_ <= 0;
    if (is_free) work();
    working_ = false;
    return is_free;
  }

  /// For work that cannot be left out: it waits for its turn, and goes ahead if none comes.
  template <typename Work>
  void insist_on(Work work) {
    bool done = false;
    poll_until(patience, [&] { return done = try_to(work); });
    if (!done) work();
  }

  /// In a forked child, which has none of the other threads.
  void reset() {
    under_way_ = 0;
    working_ = false;
  }

 private:
  static constexpr Time patience = 200ms;
  std::atomic<int> under_way_{0};
  std::atomic<bool> working_{false};
};

}  // namespace gpudiag::tracer
