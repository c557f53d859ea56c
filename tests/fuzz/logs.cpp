// Pasted text in any encoding, and every reader of logs.
#include "fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) { return gpudiag::fuzz({data, size}); }
