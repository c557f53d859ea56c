#include "gpudiag/support/cuda_errors.hpp"

#include <map>

#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {

bool lacks_code(int code) { return code == 209 || (code >= 221 && code <= 223); }

std::string cuda_version_text(int version) { return format("{}.{}", version / 1000, version % 1000 / 10); }

int cuda_of_driver(std::string_view driver) {
  // From the table of driver versions in the CUDA Toolkit's release notes.
  static const std::map<double, int> branches{{346, 7000},  {352, 7050},  {367, 8000},  {384, 9000},  {387, 9010},
                                              {396, 9020},  {410, 10000}, {418, 10010}, {440, 10020}, {450, 11000},
                                              {455, 11010}, {460, 11020}, {465, 11030}, {470, 11040}, {495, 11050},
                                              {510, 11060}, {515, 11070}, {520, 11080}, {525, 12000}, {530, 12010},
                                              {535, 12020}, {545, 12030}, {550, 12040}, {555, 12050}, {560, 12060},
                                              {570, 12080}, {575, 12090}, {580, 13000}, {590, 13010}};
  const auto later = branches.upper_bound(leading_number(driver).value_or(0));
  return later == branches.begin() ? 0 : std::prev(later)->second;
}

int cuda_version_in(std::string_view text) {
  const auto parts = split(text, '.');
  const double major = whole_number(parts[0]).value_or(0);
  const double minor = parts.size() > 1 ? leading_number(parts[1]).value_or(-1) : -1;
  return major >= 1 && major < 100 && minor >= 0 && minor < 100 ? static_cast<int>(major * 1000 + minor * 10) : 0;
}

std::string cuda_error_text(int code) {
  static const std::map<int, const char*> meanings{{1, "invalid value"},
                                                   {2, "out of memory"},
                                                   {3, "not initialised"},
                                                   {9, "invalid launch configuration"},
                                                   {12, "invalid pitch"},
                                                   {13, "invalid symbol"},
                                                   {17, "invalid device pointer"},
                                                   {21, "invalid direction"},
                                                   {34, "stub library"},
                                                   {35, "driver too old or missing"},
                                                   {46, "device busy or exclusive"},
                                                   {98, "invalid device function"},
                                                   {100, "no device"},
                                                   {101, "invalid device"},
                                                   {201, "invalid context"},
                                                   {209, "no kernel image for this GPU"},
                                                   {218, "invalid PTX"},
                                                   {221, "JIT compiler not found"},
                                                   {222, "PTX too new for the driver"},
                                                   {223, "JIT disabled"},
                                                   {400, "invalid handle"},
                                                   {401, "illegal state"},
                                                   {500, "not found"},
                                                   {600, "not ready"},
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
                                                   {800, "not permitted"},
                                                   {801, "not supported"},
                                                   {802, "system not ready"},
                                                   {803, "driver library and kernel module differ"},
                                                   {804, "forward compatibility on an unsupported GPU"},
                                                   {900, "not allowed in a capture"},
                                                   {901, "capture invalidated"},
                                                   {906, "implicit use of a capture"},
                                                   {999, "unknown error"}};
  const auto meaning = meanings.find(code);
  return meaning != meanings.end() ? format("error {} ({})", code, meaning->second) : format("error {}", code);
}

}  // namespace gpudiag
