// Two processes with one stream each, against one process with two.
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.cuh"

int main(int argc, char** argv) {
  const bool forks = argc > 1 && std::string(argv[1]) == "slow";
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) return 1;
  const pid_t child = forks ? fork() : -1;
  const auto lanes = make_lanes(forks ? 1 : 2);
  char ready = 0;
  const int other = ends[child == 0];
  if (forks && (write(other, &ready, 1) != 1 || read(other, &ready, 1) != 1)) return 1;
  time_loops(argc, argv, 60, [&](bool /*fixed*/) {
    for (const auto& lane : lanes) spin<<<4, 128, 0, lane.stream>>>(lane.device, 4 * millisecond);  // fault
    wait_for(lanes);
  });
  if (child > 0) waitpid(child, nullptr, 0);
  return 0;
}
