#include "signal_witness.hpp"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "gpudiag/model/time.hpp"
#include "gpudiag/system/helper.hpp"

namespace gpudiag {
namespace {

/// `timeout` signals its child and then the group, and a batch system each process in turn.
constexpr Time signals_apart = 100ms;

void answer_questions(int socket) {
  for (char signal = 0; read(socket, &signal, 1) == 1;) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, signal);
    const timespec patience{0, signals_apart.count()};
    const char got = sigtimedwait(&asked, nullptr, &patience) == signal ? 1 : 0;
    if (write(socket, &got, 1) != 1) return;
  }
}

}  // namespace

SignalWitness::SignalWitness() {
  std::array<int, 2> ends{-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor its_end(ends[1]);
  pid_ = start_helper({ends[1]}, [&] { answer_questions(ends[1]); });
}

SignalWitness::~SignalWitness() {
  // Other children may hold copies of the socket, which closing it would leave open.
  shutdown(socket_.get(), SHUT_RDWR);
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

bool SignalWitness::got(int signal) const {
  char byte = static_cast<char>(signal);
  return send(socket_.get(), &byte, 1, MSG_NOSIGNAL) == 1 && read(socket_.get(), &byte, 1) == 1 && byte == 1;
}

}  // namespace gpudiag
