#include "gpudiag/support/cuda_errors.hpp"

#include <map>

#include "gpudiag/support/format.hpp"

namespace gpudiag {

bool lacks_code(int code) { return code == 209 || (code >= 221 && code <= 223); }

std::string cuda_version_text(int version) { return format("{}.{}", version / 1000, version % 1000 / 10); }

std::string cuda_error_text(int code) {
  static const std::map<int, const char*> meanings{{1, "invalid value"},
                                                   {2, "out of memory"},
                                                   {3, "not initialised"},
                                                   {9, "invalid launch configuration"},
                                                   {34, "stub library"},
                                                   {35, "driver too old or missing"},
                                                   {46, "device busy or exclusive"},
                                                   {98, "invalid device function"},
                                                   {100, "no device"},
                                                   {101, "invalid device"},
                                                   {209, "no kernel image for this GPU"},
                                                   {218, "invalid PTX"},
                                                   {221, "JIT compiler not found"},
                                                   {222, "PTX too new for the driver"},
                                                   {223, "JIT disabled"},
                                                   {400, "invalid handle"},
                                                   {700, "illegal memory access"},
                                                   {701, "too many resources for a launch"},
                                                   {702, "kernel timed out"},
                                                   {710, "device-side assertion"},
                                                   {714, "stack error"},
                                                   {715, "illegal instruction"},
                                                   {716, "misaligned address"},
                                                   {717, "invalid address space"},
                                                   {718, "invalid program counter"},
                                                   {719, "launch failed"},
                                                   {720, "cooperative launch too large"},
                                                   {802, "system not ready"},
                                                   {803, "driver library and kernel module differ"},
                                                   {804, "forward compatibility on an unsupported GPU"},
                                                   {999, "unknown error"}};
  const auto meaning = meanings.find(code);
  return meaning != meanings.end() ? format("error {} ({})", code, meaning->second) : format("error {}", code);
}

}  // namespace gpudiag
