#include <algorithm>

#include "gpudiag/support/cuda_errors.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"
#include "writer_state.hpp"

namespace gpudiag {
namespace {

std::optional<int> small_number(const WriterState& writer, const char* key) {
  const auto number = writer.number(key);
  return number ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

void report_launcher(const WriterState& writer, Assembler& assembler) {
  auto& evidence = assembler.evidence();
  CommandRun run{{},
                 small_number(writer, "exit_status"),
                 small_number(writer, "signal"),
                 writer.has("timed_out"),
                 writer.has("interrupted"),
                 writer.has("stopped")};
  ++evidence.capture.commands;
  evidence.capture.delayed |= writer.has("delayed");
  for (const auto& [key, value] : writer.facts) {
    if (key == "argument") run.arguments.push_back(value);
    if (starts_with(key, "system.")) evidence.system.emplace(*after(key, "."), value);
  }
  evidence.capture.windowed |= writer.has("windowed") || run.interrupted || run.stopped;
  if (!evidence.command || (run.failed() && !evidence.command->failed())) evidence.command = run;
  if (!writer.ended)
    assembler.note_gap("The recording ends early.", "Copy the file again, as binary, or record again.");
}

void report_cupti_error(const std::string& error, Assembler& assembler) {
  // CUptiResult's values.
  constexpr int insufficient_privileges = 35;
  constexpr int multiple_subscribers = 39;
  const int code = std::atoi(error.c_str());
  if (code == insufficient_privileges) {
    assembler.note_gap("CUPTI refused to trace without more privileges.",
                       "Run gpudiag with sudo; a Jetson always needs that.");
  } else if (code == multiple_subscribers) {
    assembler.note_gap("Another profiler or debugger already held CUPTI.",
                       "Run the command without the other tool.");
  } else {
    assembler.note_gap(
        format("CUPTI gave error {} while {}.", code, after(error, " ").value_or("starting")),
        "Check that CUDA works without gpudiag. If it does, set GPUDIAG_CUPTI to the libcupti.so of a "
        "toolkit that knows this GPU and is no newer than the driver.");
  }
}

bool was_left_running(const WriterState& writer, const Writers& all) {
  for (const auto& [id, other] : all) {
    const auto [first, last] = other.facts.equal_range("still_running");
    if (std::any_of(first, last, [&](const auto& fact) { return fact.second == std::to_string(writer.pid); }))
      return true;
  }
  return false;
}

void report_tracer(const WriterState& writer, const Writers& all, Assembler& assembler) {
  auto& system = assembler.evidence().system;
  if (const auto version = writer.number("driver_cuda_version"); version > 0) {
    system.emplace("cuda_version", cuda_version_text(static_cast<int>(*version)));
  }
  if (writer.has("cupti_version")) system.emplace("cupti_version", writer.fact("cupti_version"));
  if (writer.has("cupti_error")) report_cupti_error(writer.fact("cupti_error"), assembler);
  if (writer.has("cupti_missing")) {
    const auto chosen = writer.fact("cupti_missing");
    assembler.note_gap(
        chosen.empty() ? "The program used CUDA, but no CUPTI library that fits the driver was found."
                       : format("GPUDIAG_CUPTI names {}, which could not be loaded as CUPTI.", chosen),
        "Install the CUDA Toolkit's CUPTI or the nvidia-cuda-cupti wheel, or set GPUDIAG_CUPTI to a libcupti.so.");
  }
  if (writer.counters.dropped_records > 0) {
    const auto dropped = static_cast<std::size_t>(writer.counters.dropped_records);
    assembler.skip("dropped by CUPTI", dropped);
    assembler.note_gap(format("CUPTI dropped {}.", counted(dropped, "record")),
                       "Record a shorter window with --delay and --duration.");
  }
  if (writer.ended || !writer.has("cuda_init")) return;
  if (was_left_running(writer, all)) {
    assembler.note_gap(
        format("Process {} was still running when the command ended, so its later work is missing.", writer.pid),
        "Have the command wait for its children, or sample a window with --duration.");
  } else {
    assembler.note_gap(
        format("The recording of process {} has no end: the process was killed, left through _exit or exec, "
               "or its disk was full. Its last moments may be missing.",
               writer.pid),
        "Let the process exit normally, or stop it with SIGTERM.");
  }
}

}  // namespace

void report_writer(const WriterState& writer, const Writers& all, Assembler& assembler) {
  if (writer.blocks_missing) {
    assembler.note_gap(format("Blocks of process {} are missing.", writer.pid),
                       "Copy the file again, as binary, or record again.");
  }
  if (writer.fact("role") == "launcher") {
    report_launcher(writer, assembler);
  } else {
    report_tracer(writer, all, assembler);
  }
}

}  // namespace gpudiag
