// The repair of JSON and the reader of torch.profiler traces. The input is a list of events.
#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  return gpudiag::fuzz(
      R"({"deviceProperties": [{"id": 0, "numSms": 8, "maxThreadsPerMultiprocessor": 2048}], "traceEvents": [)" +
      std::string(data, size));
}
