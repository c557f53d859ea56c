#include "call_table.hpp"

#include <algorithm>

namespace gpudiag::tracer {

CallTable::CallTable(const Cupti& cupti, CUpti_CallbackDomain domain) : domain_(domain), entries_(1) {
  constexpr CUpti_CallbackId beyond_any_id = 2048;  // CUDA 13 ends below 900.
  const auto muted = muted_names();
  for (CUpti_CallbackId id = 1; id < beyond_any_id; ++id) {
    const char* name = nullptr;
    if (cupti.callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    entries_.resize(id + 1);
    entries_[id] = {name, classify_call(name),
                    std::find(muted.begin(), muted.end(), plain_call_name(name)) != muted.end()};
    if (entries_[id].kind == CallKind::launch) launches_.push_back(id);
  }
}

std::vector<std::string> CallTable::muted_names() {
  return {"cudaGetDevice",
          "cudaGetErrorString",
          "cudaGetLastError",
          "cudaPeekAtLastError",
          "cudaStreamIsCapturing",
          "cudaStreamGetCaptureInfo",
          "cudaStreamGetPriority",
          "cudaDeviceGetAttribute",
          "cudaDeviceGetStreamPriorityRange",
          "cudaFuncGetAttributes",
          "cudaFuncSetAttribute",
          "cudaGetDriverEntryPoint",
          "cudaGetDriverEntryPointByVersion",
          "cudaPointerGetAttributes",
          "cuCtxGetCurrent",
          "cuCtxGetDevice",
          "cuCtxSetCurrent",
          "cuCtxPushCurrent",
          "cuCtxPopCurrent",
          "cuDeviceGetAttribute",
          "cuDevicePrimaryCtxGetState",
          "cuGetProcAddress",
          "cuKernelGetName",
          "cuKernelGetFunction",
          "cuKernelGetAttribute",
          "cuFuncGetAttribute",
          "cuPointerGetAttribute",
          "cuStreamIsCapturing",
          "cuStreamGetCaptureInfo",
          "cuTensorMapEncodeTiled"};
}

}  // namespace gpudiag::tracer
