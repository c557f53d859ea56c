#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "gpudiag/model/time.hpp"
#include "sink.hpp"

namespace gpudiag::tracer {

/// NVTX ranges that have ended and are not yet written.
class RangeLog {
 public:
  void add(Span span, std::int64_t thread, std::string name);
  /// The sink must be locked.
  void drain(Sink& sink);

 private:
  struct Ended {
    Span span;
    std::int64_t thread;
    std::string name;
  };
  std::mutex mutex_;
  std::vector<Ended> ended_;
};

/// Fills the function tables of one NVTX client. NVTX can start before CUDA, or with no driver at all, where CUPTI
/// would crash; so the tracer implements the ranges itself.
bool install_nvtx(const void* (*get_export_table)(std::uint32_t));

}  // namespace gpudiag::tracer
