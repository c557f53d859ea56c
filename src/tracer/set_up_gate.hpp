#pragma once

#include <atomic>

#include "threads.hpp"

namespace gpudiag::tracer {

/// CUPTI can fault if another thread turns records on or off while the driver starts or makes a context, so the
/// two take turns.
class SetUpGate {
 public:
  void driver_has_started() { driver_started_ = true; }
  /// These two run on the program's thread, around a call that may make a context.
  void enter() {
    constexpr Time patience = 200ms;
    ++under_way_;
    driver_has_started();
    poll_until(patience, [this] { return !switching_; });
  }
  void leave() { --under_way_; }

  /// Runs it unless CUDA is being set up, and gives whether it did.
  template <typename Switch>
  bool try_to(Switch turn) {
    switching_ = true;
    const bool is_free = driver_started_ && under_way_ <= 0;
    if (is_free) turn();
    switching_ = false;
    return is_free;
  }

 private:
  std::atomic<bool> driver_started_{false};
  std::atomic<int> under_way_{0};
  std::atomic<bool> switching_{false};
};

}  // namespace gpudiag::tracer
