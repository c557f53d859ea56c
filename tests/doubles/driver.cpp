// A driver that fails as DOUBLE_DRIVER says: with that error code, by hanging, or by crashing.
#include <unistd.h>

#include <cstdlib>
#include <string>

extern "C" int cuInit(unsigned /*flags*/) {
  const char* given = std::getenv("DOUBLE_DRIVER");
  const std::string mode = given != nullptr ? given : "100";
  if (mode == "hang") pause();
  if (mode == "crash") std::abort();
  return std::stoi(mode);
}
