#include "session.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>
#include <utility>

#include "gpudiag/record/identity.hpp"
#include "gpudiag/record/layers.hpp"
#include "gpudiag/support/clock.hpp"
#include "python_threads.hpp"
#include "signals.hpp"

namespace gpudiag::tracer {
namespace {

/// A killed process loses at most the last few periods.
constexpr Time flush_period = 20ms;
constexpr Time exit_patience = 10s;

std::atomic<Session*> session{nullptr};
std::mutex start_mutex;
/// CUPTI does not survive a fork, and hangs in the child if it is called there.
std::atomic<bool> cupti_loaded{false};

std::int64_t number_from(const char* variable, std::int64_t fallback) {
  const auto text = environment(variable);
  return text.empty() ? fallback : std::strtoll(text.c_str(), nullptr, 10);
}

/// A write past the program's own limit on the size of files would kill it.
std::uint64_t room_for_a_piece() {
  constexpr std::uint64_t last_block = 512;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  const auto room = std::min<std::uint64_t>(limit.rlim_cur,
                                            static_cast<std::uint64_t>(number_from(tracer_variable::max_size, -1)));
  return room - std::min(room, last_block);
}

void wait_on(sem_t& semaphore, Time limit) {
  const Time until = std::chrono::system_clock::now().time_since_epoch() + limit;
  const timespec deadline{until / 1s, (until % 1s).count()};
  sem_timedwait(&semaphore, &deadline);
}

template <typename Condition>
void poll_until(Time patience, Condition done) {
  const timespec pause{0, Time(200us).count()};
  for (const Time limit = monotonic_now() + patience; !done() && monotonic_now() < limit;)
    nanosleep(&pause, nullptr);
}

void finish_at_exit() {
  if (auto* current = Session::current()) current->finish(exit_patience);
}

/// The program's signals must go to its own threads.
template <typename Body>
void start_thread_without_signals(Body body) {
  struct BlockedSignals {
    sigset_t before{};
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  std::thread(body).detach();
}

}  // namespace

Session* Session::current() { return session.load(std::memory_order_acquire); }

Session* Session::start() {
  static std::once_flag hooks;
  std::call_once(hooks, [] {
    // With the sink locked, the flushing thread holds none of the loader's locks, which a child would inherit.
    pthread_atfork(
        [] {
          start_mutex.lock();
          if (auto* running = current()) running->sink_.mutex.lock();
        },
        [] {
          if (auto* running = current()) running->sink_.mutex.unlock();
          start_mutex.unlock();
        },
        [] {
          if (auto* inherited = session.exchange(nullptr)) inherited->sink_.mutex.unlock();
          start_mutex.unlock();
        });
  });
  const std::lock_guard lock(start_mutex);
  const auto folder = environment(tracer_variable::folder);
  if (current() != nullptr || cupti_loaded || folder.empty() || room_for_a_piece() == 0) return current();
  std::unique_ptr<Session> begun(new Session(folder));
  if (!begun->sink_.open()) return nullptr;
  start_thread_without_signals([self = begun.get()] { self->flush_until_finished(); });
  session = begun.release();
  std::atexit(finish_at_exit);
  return current();
}

Session::Session(const fs::path& folder)
    : stop_file_(folder / stop_file_name),
      layers_(static_cast<unsigned>(number_from(tracer_variable::layers, layer::all))),
      sink_(folder, room_for_a_piece()),
      window_{Time(number_from(tracer_variable::start, 0)),
              Time(number_from(tracer_variable::stop, Time::max().count()))} {
  sem_init(&wake_, 0, 0);
  sink_.writer.fact("role", "tracer");
  write_identity(sink_.writer);
  sink_.write_block();
}

void Session::attach_cupti() {
  const std::lock_guard attaching(attach_mutex_);
  if (std::exchange(attach_tried_, true) || finished_) return;
  const Time began = monotonic_now();
  cupti_loaded = true;
  const bool wants_cupti = (layers_ & (layer::kernels | layer::calls)) != 0;
  auto cupti = wants_cupti ? load_cupti() : std::nullopt;
  const int driver = driver_cuda_version();
  {
    const std::lock_guard lock(sink_.mutex);
    write_environment(sink_.writer);
    sink_.writer.fact("cuda_init", std::to_string(began.count()));
    sink_.writer.fact("driver_cuda_version", std::to_string(driver));
    if (!cupti && wants_cupti) sink_.writer.fact("cupti_missing", environment(tracer_variable::cupti));
  }
  if (cupti) owned_collector_ = std::make_unique<Collector>(std::move(*cupti), sink_, layers_);
  if (owned_collector_ && owned_collector_->attach()) {
    if (monotonic_now() >= window_.start) owned_collector_->start(false);
    collector_ = owned_collector_.get();
    if ((layers_ & layer::sites) != 0) {
      offer_python_sampling();
      start_thread_without_signals([this] {
        try {
          collector_.load()->gaps().run_until(finished_);
        } catch (const std::exception&) {
          return;  // The report says that no line could be sampled.
        }
      });
    }
    std::atexit(finish_at_exit);  // Again, so that it runs before the handlers that CUPTI has just registered.
    flush_on_fatal_signals();
  }
  const std::lock_guard lock(sink_.mutex);
  sink_.writer.fact("attach_time", std::to_string((monotonic_now() - began).count()));
  sink_.write_block();
}

void Session::add_range(Span span, std::int64_t thread, std::string name) {
  if (!finished_ && window_.contains(span.end)) ranges_.add(span, thread, std::move(name));
}

void Session::finish(Time patience) {
  finishing_ = true;
  sem_post(&wake_);
  poll_until(patience, [&] { return finished_.load(); });
}

void Session::flush_now(Time patience) {
  const unsigned before = flushes_;
  sem_post(&wake_);
  sem_post(&wake_);  // The flush under way may have missed the latest records.
  poll_until(patience, [&] { return finished_ || flushes_ - before >= 2; });
}

void Session::flush(bool last) {
  const Time began = monotonic_now();
  auto* collector = collector_.load();
  if (collector != nullptr) collector->flush(last);
  const std::lock_guard lock(sink_.mutex);
  ranges_.drain(sink_);
  mappings_.write_new(sink_.writer);
  if (collector != nullptr) collector->drain(flush_time_, last);
  last ? sink_.finish() : sink_.write_block();
  flush_time_ += monotonic_now() - began;
  if (!sink_.open()) window_closed_ = true;
}

void Session::flush_until_finished() {
  pthread_setname_np(pthread_self(), "gpudiag-flush");
  try {
    for (bool last = false; !last; ++flushes_) {
      wait_on(wake_, flush_period);
      const Time now = monotonic_now();
      if (auto* collector = collector_.load(); collector != nullptr && now >= window_.start) collector->start(true);
      last = finishing_ || window_closed_ || now > window_.end || access(stop_file_.c_str(), F_OK) == 0;
      flush(last);
    }
    // The program may go on, so it gets its speed back.
    if (auto* collector = collector_.load(); collector != nullptr && !finishing_) collector->stop();
  } catch (const std::exception&) {
    window_closed_ = true;  // The missing end block tells the reader.
  }
  finished_ = true;
}

}  // namespace gpudiag::tracer
