#include "gpudiag/record/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "calibration.hpp"
#include "cupti_trial.hpp"
#include "gpudiag/import/logs.hpp"
#include "gpudiag/record/python_hook.hpp"
#include "gpudiag/record/symbols.hpp"
#include "gpudiag/record/tracer_library.hpp"
#include "gpudiag/support/clock.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/log.hpp"
#include "gpudiag/support/secrets.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/system/gpu/probed_rates.hpp"
#include "gpudiag/system/machine/machine.hpp"
#include "gpudiag/system/machine/private_names.hpp"
#include "gpudiag/system/process/child.hpp"
#include "gpudiag/system/process/error_relay.hpp"
#include "gpudiag/system/process/follower.hpp"
#include "gpudiag/system/process/held_signals.hpp"
#include "gpudiag/system/process/identity.hpp"
#include "gpudiag/wire/tracer_control.hpp"
#include "hang_watch.hpp"
#include "kernel_code.hpp"
#include "observer.hpp"
#include "pieces.hpp"
#include "python_records.hpp"
#include "ring.hpp"

namespace gpudiag {
namespace {

/// NVML starts this long after CUDA, so that it neither wakes the GPU nor competes with a short program.
constexpr Time before_reading_gpus = 500ms;

/// An interactive shell controls its jobs through its error output, which must then be the real terminal.
bool is_a_bare_shell(const std::vector<std::string>& command) {
  return ends_with(command[0], "sh") && (command.size() == 1 || command[1] == "-i" || command[1] == "-l");
}

void write_history(const StepHistory& history, wire::BlockWriter& writer) {
  const auto count = [](const StepTally& steps) { return static_cast<wire::Number>(steps.count); };
  const auto write_bins = [&](const StepDistributions& all, const std::string& loop) {
    for (const auto* times : {&all.lengths, &all.latencies}) {
      for (const auto& [bin, steps] : times->bins())
        writer.add(wire::StepBin{times == &all.latencies ? 1 : 0, count(steps), steps.total.count(),
                                 steps.longest.count(), writer.text(loop)});
    }
  };
  write_bins(history, "");
  for (const auto& [loop, steps] : history.of_loops) write_bins(steps, loop);
  for (const auto& column : history.columns)
    writer.add(wire::StepColumn{column.start.count(), column.length().count(), count(column.latencies),
                                column.latencies.total.count(), column.latencies.longest.count()});
}

class Recorder : public LiveRecording {
 public:
  explicit Recorder(const RecordOptions& options) : options_(options) {}

  std::string record(CommandRun* ending) {
    writer_.fact("role", "launcher");
    write_identity(writer_);
    for (const auto& [key, value] : machine_facts()) writer_.fact("system." + key, value);
    for (const auto& line : probed_rates()) writer_.fact("probed_rates", line);
    for (const auto& argument : mask_secrets(options_.command)) writer_.fact("argument", argument);
    if (options_.delay || options_.duration) writer_.fact("windowed", "1");
    if (options_.delay) writer_.fact("delayed", "1");
    if (options_.light) writer_.fact("light", "1");
    if (options_.standby) writer_.fact("standby", "1");
    if (options_.keep) writer_.fact("keeps", std::to_string(options_.keep->count()));
    if (options_.layers != layer::all) writer_.fact("layers", std::to_string(options_.layers));
    write_the_hook();
    if (!is_a_bare_shell(options_.command))
      relay_.emplace(options_.output >= 0 ? options_.output : STDOUT_FILENO,
                     options_.errors >= 0 ? options_.errors : STDERR_FILENO);
    if (options_.overlay != nullptr) {
      options_.overlay->let_through(pieces_.folder());
      options_.overlay->let_through(library_folder_.path());
      if (hook_) options_.overlay->let_through(hook_->folder());
    }
    observer_.observe_memory();
    const auto child = child_options();
    writer_.fact("command_started", std::to_string((started_ = monotonic_now()).count()));
    ring_.add(writer_.close());
    tell_detail(format("tracer {}, recording into {}", tracer_, pieces_.folder().string()));
    auto run = run_child(child);
    ring_.stop_the_clock();
    if (enough_) run.stopped = std::exchange(run.timed_out, false);
    write_ending(run);
    observer_.observe_memory();
    if (run.interrupted || run.timed_out) ring_.add(hangs_.evidence(writer_));
    if (ending != nullptr) *ending = run;

    ring_.add(observer_.take_readings(true) + inspector_.take());
    if (run.exit_status || run.signal) wait_for_children();
    stop_tracers();
    finish_monitoring();
    const auto secrets = secrets_given_to(options_.command, options_.environment);
    for (const auto& line : excerpt_of_errors(relay_ ? relay_->finish() : "", secrets, run.failed()))
      writer_.fact("error_line", line);
    const auto close_if_full = [this] {
      if (writer_.full()) ring_.add(writer_.close());
    };
    if (options_.tracks_tensors) write_tensors(*hook_, writer_, close_if_full);
    write_tests(read_file(tests_file_).value_or(""), writer_, close_if_full);
    for (const int pid : pieces_.faulted()) writer_.fact("tracer_fault", std::to_string(pid));
    if (options_.watch) options_.watch(*this, true);
    write_history(history, writer_);
    auto recording = ring_.own_blocks() + writer_.close();
    const auto first_piece = recording.size();
    pieces_.append_to(recording);
    const auto pieces = std::string_view(recording).substr(first_piece);
    explain_if_no_gpu(pieces);
    cupti_trials_.suggest_another(pieces, writer_);
    // Ranks would measure each other, and a command that still runs would be slowed.
    if ((run.exit_status == 0 || (run.stopped && !asked_to_stop())) &&
        (options_.layers | layer::own) == layer::all && options_.read_gpus && !own_rank())
      write_calibration(pieces, tracer_, writer_);
    const auto code = describe_kernels(pieces_, pieces, writer_);
    const auto symbols = resolve_symbols(recording, writer_, options_.overlay);
    return std::move(recording += code + symbols + writer_.close(wire::BlockType::end));
  }

  const fs::path& folder() const override { return pieces_.folder(); }
  Time elapsed() const override { return monotonic_now() - started_; }
  Time stuck_for() const override { return hangs_.stuck_for(); }
  bool awaits_a_request() override { return any_awaits_a_request(tree_.descendants()); }
  void trace(bool on) override { pieces_.ask_for_a_burst(on); }
  void end_the_start() override { ring_.end_the_start(); }

  void spare_from(std::optional<Time> elapsed) override {
    ring_.spare_from(elapsed ? started_ + *elapsed : Time::max());
    // At the run's end no tick follows that would drop what was spared.
    if (!elapsed) ring_.turn();
  }

  std::string since(Time elapsed) override {
    gather();
    return ring_.since(started_ + elapsed);
  }

  std::string snapshot(const std::string& reason) override {
    gather();
    auto recording = ring_.own_blocks();
    wire::BlockHeader own{};
    std::memcpy(&own, recording.data(), sizeof own);
    wire::BlockWriter last(own);
    last.fact("snapshot", reason);
    last.fact("command_ended", std::to_string(monotonic_now().count()));
    write_history(history, last);
    if (hangs_.stuck_for() > 0ns) recording += hangs_.evidence(last);
    recording += last.close(wire::BlockType::end);
    pieces_.append_to(recording);
    return recording;
  }

 private:
  /// Empty unless one is needed.
  std::vector<std::string> hook_modules() const {
    std::vector<std::string> modules;
    if (options_.tracks_tensors) modules.emplace_back("gpudiag_tensors");
    if ((options_.layers & layer::steps) != 0) modules.insert(modules.end(), {"gpudiag_marks", "gpudiag_padding"});
    // A long run keeps only its latest part, and the sample would not be in that.
    if ((options_.layers & layer::operators) != 0 && !options_.keep) modules.emplace_back("gpudiag_operators");
    return modules;
  }

  /// A long run is traced to catch what is rare, so none of its steps may be held up.
  unsigned layers_of_the_tracer() const {
    return options_.keep || options_.light ? options_.layers & ~layer::counters : options_.layers;
  }

  void write_the_hook() {
    try {
      if (options_.hook == nullptr && !hook_modules().empty()) hook_.emplace(hook_modules());
    } catch (const std::runtime_error& error) {
      if (options_.tracks_tensors) throw;
      tell_detail(format("skipped the Python hook: {}", error.what()));
    }
  }

  void gather() {
    ring_.add((writer_.empty() ? "" : writer_.close()) + inspector_.take());
    ring_.turn();
  }

  ChildOptions child_options() {
    const Time now = monotonic_now();
    const Time delay = options_.delay.value_or(0ns);
    ChildOptions child;
    child.arguments = options_.command;
    child.output = relay_ ? relay_->output() : options_.output;
    child.errors = relay_ ? relay_->errors() : options_.errors;
    child.input = options_.input;
    child.monitor = options_.monitor;
    child.timeout = options_.timeout;
    if (options_.duration) child.leave_after = delay + *options_.duration;
    child.environment = {
        {"CUDA_INJECTION64_PATH", tracer_},
        {tracer_variable::library, tracer_},
        {tracer_variable::folder, pieces_.folder()},
        {tracer_variable::tests, tests_file_},
        {tracer_variable::ask_first, ask_from_version_},
        {tracer_variable::layers, std::to_string(layers_of_the_tracer())},
        {tracer_variable::inspects_at_once, options_.inspects_at_once ? "1" : ""},
        {tracer_variable::max_size, std::to_string(options_.max_size)},
        {tracer_variable::segment,
         options_.keep ? std::to_string(std::max<Time>(100ms, *options_.keep / 16).count()) : ""},
        {tracer_variable::light, options_.light ? "1" : ""},
        {tracer_variable::standby, options_.standby ? "1" : ""},
        {tracer_variable::start, options_.delay ? std::to_string((now + delay).count()) : ""},
        {tracer_variable::stop, options_.duration ? std::to_string((now + *child.leave_after).count()) : ""}};
    if ((options_.layers & layer::nvtx) != 0) child.environment["NVTX_INJECTION64_PATH"] = tracer_;
    child.environment.insert(options_.environment.begin(), options_.environment.end());
    if (const auto* hook = hook_ ? &*hook_ : options_.hook) {
      for (const auto& module : hook_modules()) hook->start(module, child.environment);
    }
    child.has_hung = [this] { return enough_ || hangs_.has_hung(); };
    child.on_interrupt = [this] { return hangs_.interrupt(); };
    // In an overlay, nothing that it could still save is kept.
    child.patience = [this] { return enough_ && options_.overlay != nullptr ? 0ns : hangs_.patience(); };
    child.tick = options_.sample_period;
    child.on_tick = [this] { tick(); };
    // A program may ignore SIGTERM, and CUPTI withholds finished kernels that share a buffer with a hung one.
    child.before_ending = [this] {
      ring_.add(observer_.take_readings(true));
      // Taking the stacks holds each thread up, which would show as a slow step of the program's.
      if (hangs_.stuck_for() == 0ns) stop_tracers();
      hangs_.before_ending(tree_.descendants(),
                           options_.monitor == nullptr && !options_.timeout_is_normal && !enough_);
      stop_tracers();
    };
    return child;
  }

  void tick() {
    if (!ask_from_version_.empty()) cupti_trials_.answer(pieces_.folder());
    const auto processes = tree_.descendants();
    // Once a tracer has stopped, a thread that spins in CUDA counts as working.
    hangs_.look(processes, pieces_.pulses());
    if (options_.watch) options_.watch(*this, false);
    enough_ = options_.has_enough && options_.has_enough([this] {
      gather();
      auto so_far = ring_.own_blocks();
      pieces_.append_to(so_far);
      return so_far;
    });
    if (full_) return;
    observer_.observe(processes);
    write_time_held();
    if ((options_.layers & layer::sites) != 0) inspector_.sample(processes);
    if (inspector_.full()) ring_.add(inspector_.take());
    if (!cuda_seen_ && observer_.any_uses_cuda()) cuda_seen_ = monotonic_now();
    if (options_.read_gpus && cuda_seen_ && monotonic_now() > *cuda_seen_ + before_reading_gpus)
      observer_.start_reading_gpus();
    if (writer_.full()) ring_.add(writer_.close());
    full_ = ring_.turn() >= options_.max_size;
    ring_.add(observer_.take_readings(full_));
    if (!full_) return;
    writer_.fact("size_limit", "1");
    pieces_.stop();
  }

  /// A child that outlives the command gets a moment to start CUDA, if nothing else has, and a moment to end.
  void wait_for_children() {
    for (const Time limit = monotonic_now() + 2s; pieces_.bytes() == 0; std::this_thread::sleep_for(10ms)) {
      const auto left = tree_.descendants();
      const auto alive =
          std::find_if(left.begin(), left.end(), [](const ProcessStatus& one) { return one.state != 'Z'; });
      if (alive == left.end()) break;
      if (monotonic_now() < limit) continue;
      writer_.fact("left_running", std::to_string(alive->pid));
      break;
    }
    for (const int pid : pieces_.wait()) writer_.fact("still_running", std::to_string(pid));
  }

  void write_time_held() {
    constexpr Time worth_a_record = 1ms;
    const Time held = options_.monitor != nullptr ? options_.monitor->held() - held_ : 0ns;
    if (held < worth_a_record) return;
    writer_.fact("held", format("{} {}", (monotonic_now() - held).count(), held.count()));
    held_ += held;
  }

  void stop_tracers() const {
    pieces_.stop();
    pieces_.wait();
  }

  void write_ending(const CommandRun& run) {
    writer_.fact("command_ended", std::to_string(monotonic_now().count()));
    if (run.exit_status) writer_.fact("exit_status", std::to_string(*run.exit_status));
    if (run.signal) writer_.fact("signal", std::to_string(*run.signal));
    if (run.timed_out || run.stopped)
      writer_.fact(options_.timeout_is_normal || run.stopped ? "stopped" : "timed_out", "1");
    if (run.interrupted) writer_.fact("interrupted", std::to_string(run.outlived_interrupt.count()));
    std::error_code error;
    constexpr std::uintmax_t next_to_nothing = 4096;
    if (fs::space(pieces_.folder(), error).available < next_to_nothing && !error) writer_.fact("disk_full", "1");
  }

  void finish_monitoring() {
    if (options_.monitor == nullptr) return;
    options_.monitor->finish();
    if (options_.monitor->follower() == nullptr) return;
    for (const auto& [pid, process] : options_.monitor->follower()->processes()) {
      if (process.ended)
        writer_.fact("ended", format("{} {} {}", pid, process.run.signal.value_or(0), process.last_exec.count()));
    }
  }

  /// The program, and the one that a shell was told to run: either may have ended before it could be looked at.
  Observer::Seen named_programs() const {
    Observer::Seen named;
    for (std::size_t i = 0; i < options_.command.size(); ++i) {
      const auto script = words(options_.command[i]);
      std::error_code ignored;
      const auto program = i == 0                                               ? options_.command[0]
                           : options_.command[i - 1] == "-c" && !script.empty() ? std::string(script[0])
                                                                                : "";
      if (contains(program, "/") && fs::is_regular_file(program, ignored)) named.files.insert(program);
    }
    return named;
  }

  void explain_if_no_gpu(std::string_view pieces) {
    const auto starts = starts_without_context(pieces);
    if (!starts || (options_.layers & layer::kernels) == 0 || options_.duration) return;
    auto seen = observer_.seen();
    for (auto& [pid, process] : seen) process.traced = false;
    for (const auto& [pid, visible] : *starts) {
      seen[pid].traced = true;
      seen[pid].visible_devices = visible;
    }
    std::vector<Observer::Seen> processes{named_programs()};
    for (const auto& [pid, process] : seen) {
      if (process.times_untraced > 0 && !process.traced) return;  // It did use the GPU, unseen.
      processes.push_back(process);
    }
    write_why_no_gpu(processes, writer_);
  }

  const RecordOptions& options_;
  Pieces pieces_;
  TemporaryFolder library_folder_{folders_beside_a_command(true)};
  std::string tracer_ = extract_tracer(library_folder_.path());
  fs::path tests_file_ = library_folder_.path() / "tests.tsv";
  wire::BlockWriter writer_{static_cast<std::uint32_t>(getpid())};
  ProcessTree tree_{getpid()};
  Observer observer_{writer_, tracer_};
  Inspector inspector_;
  HangWatch hangs_{options_.hang_after};
  std::optional<ErrorRelay> relay_;
  std::optional<PythonHook> hook_;
  CuptiTrials cupti_trials_;
  std::string ask_from_version_ = CuptiTrials::ask_from_version();
  Ring ring_{pieces_, options_.keep, options_.max_size};
  Time started_{}, held_{};

  std::optional<Time> cuda_seen_;
  bool full_ = false;
  bool enough_ = false;
};

}  // namespace

std::string record(const RecordOptions& options, CommandRun* ending) { return Recorder(options).record(ending); }

}  // namespace gpudiag
