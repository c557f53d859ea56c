#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "activity.hpp"
#include "call_sites.hpp"
#include "sink.hpp"

namespace gpudiag::tracer {

/// Drives CUPTI: turns tracing on and off, lends it buffers, and passes what comes back to the sink.
/// CUPTI's callbacks cannot be taken back, so once attached it must live as long as the process.
class Collector {
 public:
  Collector(Cupti cupti, Sink& sink);

  /// Subscribes, and starts to record devices, contexts and streams. Writes the reason to the sink if it fails.
  bool attach();
  /// Starts or stops recording the program's work.
  void set_tracing(bool on);
  /// Until the first call of this, the program's work is traced but not written.
  void start_keeping();
  /// Fetches the finished records; with `forced`, the unfinished too. The sink must not be locked.
  void flush(bool forced) const;
  /// Writes call sites and counters. The sink must be locked.
  void drain(Time flush_time);

 private:
  static void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records);
  static void CUPTIAPI take_buffer(CUcontext context, std::uint32_t stream, std::uint8_t* buffer, std::size_t size,
                                   std::size_t filled);
  static void CUPTIAPI on_callback(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void on_call(const CallTable::Entry& entry, bool driver, const CUpti_CallbackData& call);
  void trace_calls(bool on, const CallTable& table, CUpti_ActivityKind kind, Cupti::EnableCall enable_call);
  bool check(CUptiResult result, const char* step);
  void note(const char* key, const std::string& value);

  Cupti cupti_;
  Sink& sink_;
  CallTable runtime_calls_;
  CallTable driver_calls_;
  CallSites sites_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::atomic<std::uint64_t> keep_from_{UINT64_MAX};  ///< On CUPTI's clock.
  bool tracing_ = false;
  std::atomic<std::int64_t> dropped_{0};
  std::mutex buffers_mutex_;
  std::vector<std::uint8_t*> spare_buffers_;
  std::vector<std::uint8_t*> own_buffers_;
};

}  // namespace gpudiag::tracer
