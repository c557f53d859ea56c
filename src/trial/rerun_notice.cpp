#include "gpudiag/trial/rerun_notice.hpp"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/log.hpp"

namespace gpudiag {

void refuse_piped_input() {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode)) return;
  // A pipe that is already closed and empty feeds nothing.
  pollfd input{STDIN_FILENO, POLLIN, 0};
  constexpr int time_to_close_ms = 200;
  if (poll(&input, 1, time_to_close_ms) <= 0 || (input.revents & POLLIN) != 0)
    throw InputError(
        "a command that reads a pipe cannot be repeated. Give it a file or </dev/null, or use --runs 1.");
}

void announce_reruns(const std::string& how_often, bool in_place) {
  tell(format(
      "running the command {}. {} Anything else that it does, such as a request to a server, happens "
      "each time and cannot be undone. Experiment trackers are switched off.",
      how_often,
      in_place ? "Each run changes your files, as --in-place allows." : "What it writes to files is thrown away."));
}

}  // namespace gpudiag
