#include "gpudiag/record/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "gpudiag/record/child.hpp"
#include "gpudiag/record/identity.hpp"
#include "gpudiag/record/symbols.hpp"
#include "gpudiag/record/tracer_library.hpp"
#include "gpudiag/system/machine.hpp"
#include "gpudiag/system/procfs.hpp"

namespace gpudiag {
namespace {

/// How long a process that outlives the command, or the window, gets to finish its piece.
constexpr Time time_to_finish = 2s;

void sample_descendants(ProcessTree& tree, wire::BlockWriter& writer) {
  const auto now = monotonic_now().count();
  for (const auto& process : tree.descendants()) {
    writer.add(wire::Sample{now, process.pid, process.parent, process.cpu.count(), bytes_read_by(process.pid),
                            process.major_faults, process.resident_bytes, process.state,
                            writer.text(process.name)});
  }
}

std::vector<fs::path> pieces_in(const fs::path& folder) {
  std::vector<fs::path> pieces;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".gpudiag") pieces.push_back(entry.path());
  }
  std::sort(pieces.begin(), pieces.end());
  return pieces;
}

/// A piece's name begins with its pid.
bool still_being_written(const fs::path& piece) {
  const auto process = process_status(std::atoi(piece.filename().c_str()));
  if (!process || process->state == 'Z') return false;
  const auto bytes = read_file(piece).value_or("");
  bool ended = false;
  wire::for_each_block(std::string_view(bytes).substr(std::min(bytes.rfind(wire::sync_marker), bytes.size())),
                       [&](const wire::Block& block) { ended = block.header().type == wire::BlockType::end; });
  return !ended;
}

std::string gather_pieces(const fs::path& folder, wire::BlockWriter& writer) {
  std::string pieces;
  const Time limit = monotonic_now() + time_to_finish;
  for (const auto& piece : pieces_in(folder)) {
    while (still_being_written(piece) && monotonic_now() < limit) std::this_thread::sleep_for(20ms);
    if (still_being_written(piece))
      writer.fact("still_running", std::to_string(std::atoi(piece.filename().c_str())));
    pieces += read_file(piece).value_or("");
  }
  return pieces;
}

ChildOptions child_options(const RecordOptions& options, const fs::path& folder, Time now) {
  const auto tracer = extract_tracer(folder).string();
  const Time delay = options.delay.value_or(0ns);
  ChildOptions child;
  child.arguments = options.command;
  child.output = options.output_to_stderr ? STDERR_FILENO : -1;
  child.timeout = options.timeout;
  if (options.duration) child.leave_after = delay + *options.duration;
  child.environment = {
      {"CUDA_INJECTION64_PATH", tracer},
      {"NVTX_INJECTION64_PATH", tracer},
      {tracer_variable::folder, folder},
      {tracer_variable::start, options.delay ? std::to_string((now + delay).count()) : ""},
      {tracer_variable::stop, options.duration ? std::to_string((now + *child.leave_after).count()) : ""}};
  child.environment.insert(options.environment.begin(), options.environment.end());
  child.tick = options.sample_period;
  return child;
}

}  // namespace

std::string record(const RecordOptions& options) {
  const TemporaryFolder folder;
  wire::BlockWriter writer(static_cast<std::uint32_t>(getpid()));
  writer.fact("role", "launcher");
  write_identity(writer);
  for (const auto& [key, value] : machine_facts()) writer.fact("system." + key, value);
  for (const auto& argument : mask_secrets(options.command)) writer.fact("argument", argument);
  if (options.delay || options.duration) writer.fact("windowed", "1");
  if (options.delay) writer.fact("delayed", "1");
  const Time now = monotonic_now();
  auto child = child_options(options, folder.path(), now);
  writer.fact("command_started", std::to_string(monotonic_now().count()));
  auto recording = writer.close();

  ProcessTree tree(getpid());
  child.on_tick = [&] {
    sample_descendants(tree, writer);
    if (writer.full()) recording += writer.close();
  };
  const auto run = run_child(child);
  writer.fact("command_ended", std::to_string(monotonic_now().count()));
  if (run.exit_status) writer.fact("exit_status", std::to_string(*run.exit_status));
  if (run.signal) writer.fact("signal", std::to_string(*run.signal));
  if (run.timed_out) writer.fact(options.timeout_is_normal ? "stopped" : "timed_out", "1");
  if (run.interrupted) writer.fact("interrupted", "1");

  const auto pieces = gather_pieces(folder.path(), writer);
  recording += writer.close() + pieces;
  recording += resolve_symbols(pieces, writer);
  return recording + writer.close(wire::BlockType::end);
}

}  // namespace gpudiag
