#pragma once

#include <cupti.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpudiag::tracer {

/// The entry points of whichever libcupti was loaded. Those marked optional are null in old versions.
struct Cupti {
  std::string path;
  std::uint32_t version = 0;
  decltype(&cuptiGetTimestamp) timestamp = nullptr;
  decltype(&cuptiSetThreadIdType) set_thread_id_type = nullptr;
  decltype(&cuptiGetStreamIdEx) stream_id = nullptr;
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiEnableCallback) enable_callback = nullptr;
  decltype(&cuptiGetCallbackName) callback_name = nullptr;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers = nullptr;
  decltype(&cuptiActivityEnable) enable = nullptr;
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;
  decltype(&cuptiActivityGetNumDroppedRecords) dropped_records = nullptr;
  using EnableCall = CUptiResult (*)(CUpti_CallbackId, std::uint8_t);
  EnableCall enable_runtime_call = nullptr;  ///< Optional.
  EnableCall enable_driver_call = nullptr;   ///< Optional.
};

/// The CUDA version of the driver in this process, as 13000 for 13.0; 0 if there is none.
int driver_cuda_version();

/// Loads the best libcupti for this process: the user's choice, one already loaded, the application's own, then
/// the newest on the machine that the driver can serve.
std::optional<Cupti> load_cupti();

}  // namespace gpudiag::tracer
