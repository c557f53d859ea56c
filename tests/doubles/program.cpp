// Runs a number of steps on the double of CUPTI, then ends in the way that it is told to.
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include "cupti.hpp"

namespace {

void step() {
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  double_launch(4000);
  double_synchronize();  // fault
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string ending = argv[2];
  nvtxRangePushA("set-up");
  double_init();
  nvtxRangePop();
  nvtxRangePushA("loop");
  for (int left = std::stoi(argv[1]); left > 0; --left) step();
  nvtxRangePop();
  if (ending == "abort") std::abort();
  if (ending == "segfault") raise(SIGSEGV);
  if (ending == "handled" && std::signal(SIGTERM, [](int) { std::exit(5); }) != SIG_ERR) raise(SIGTERM);
  if (ending == "fork" && fork() != 0) wait(nullptr);
  if (ending == "hang") pause();
  if (ending == "kill") {
    sleep(1);
    raise(SIGKILL);
  }
  return 0;
}
