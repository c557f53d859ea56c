#include "outputs.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <ctime>

#include "gpudiag/record/block.hpp"
#include "gpudiag/record/identity.hpp"
#include "gpudiag/report/render.hpp"
#include "gpudiag/rules/diagnose.hpp"
#include "gpudiag/rules/rules.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/files.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/log.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/system/user.hpp"

namespace gpudiag::cli {
namespace {

constexpr std::size_t reports_kept = 20;

void check_replaceable(const char* option, const fs::path& path, const char* kind,
                       bool (*is_of_kind)(std::string_view)) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored))
    throw InputError(format("{} {}: that is a folder. Name a file.", option, path.string()));
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) return;
  const auto folder = path.has_parent_path() ? path.parent_path() : ".";
  if (access(folder.c_str(), W_OK) != 0)
    throw InputError(
        format("{} {}: cannot write in {}: {}.", option, path.string(), folder.string(), std::strerror(errno)));
  constexpr std::size_t head_bytes = 4096;
  const auto head = read_file(path, head_bytes);
  if (fs::exists(path, ignored) && (!head || (!head->empty() && !is_of_kind(*head)))) {
    throw InputError(format("{} {}: that file exists and is not {}, so it is not replaced. Choose another name.",
                            option, path.string(), kind));
  }
}

TextStyle style_for(int fd) {
  TextStyle style;
  winsize size{};
  style.colour = isatty(fd) != 0 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col >= 60)
    style.width = std::min<std::size_t>(style.width, size.ws_col);
  return style;
}

void keep_in_state_folder(const std::string& json) {
  const auto folder = user_folder("XDG_STATE_HOME", ".local/state");
  if (!folder)
    return tell("the report was not kept, since there is no state folder of yours to write to. Use --json FILE.");
  std::array<char, 32> stamp{};
  const auto now = std::time(nullptr);
  std::strftime(stamp.data(), stamp.size(), "%Y%m%d-%H%M%S", std::gmtime(&now));
  const auto path = *folder / format("report-{}-{}.json", stamp.data(), getpid());
  try {
    write_file(path, json, 0600);
  } catch (const InputError& error) {
    return tell(format("the report was not kept: {}", error.what()));
  }
  tell("report kept in " + path.string());
  // The new one is never removed, even if a freshly booted board has dated it 1970.
  std::vector<fs::path> older;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(*folder, ignored)) {
    if (starts_with(entry.path().filename().string(), "report-") && entry.path().extension() == ".json" &&
        entry.path() != path)
      older.push_back(entry.path());
  }
  std::sort(older.begin(), older.end());
  for (std::size_t i = 0; i + reports_kept <= older.size(); ++i) fs::remove(older[i], ignored);
}

/// A failure to write one output must not cost the user the others.
template <typename Write>
bool succeeds(Write write) {
  try {
    write();
    return true;
  } catch (const InputError& error) {
    tell(error.what());
    return false;
  }
}

/// Under sudo, the file belongs to whoever ran sudo.
void write_for_user(const fs::path& path, const std::string& bytes) {
  const auto user = sudo_user();
  write_file(path, bytes, 0666, user ? std::optional(std::pair(user->id, user->group)) : std::nullopt);
}

void print(const std::string& text) {
  if (!write_all(STDOUT_FILENO, text))
    throw InputError(format("cannot write to standard output: {}", std::strerror(errno)));
}

}  // namespace

Outputs::Outputs(const Options& options) : options_(options) {
  std::vector<std::string_view> ids;
  for (const auto& rule : all_rules()) ids.push_back(rule.id);
  for (const auto& condition : options.require) gates_.require(condition, metric_names());
  for (const auto& what : options.fail_on) gates_.fail_on(what, ids);
  if (options.from && options.to && *options.from >= *options.to)
    throw InputError("--from must be earlier than --to.");
  if (!options.json.empty() && !uses_standard_output())
    check_replaceable("--json", options.json, "a gpudiag report", is_json_report);
  if (options.save.empty()) return;
  if (options.save == "-") throw InputError("--save needs the name of a file.");
  // Every rank of a job would otherwise have to make it first.
  if (std::error_code ignored; own_rank()) fs::create_directories(fs::path(options.save).parent_path(), ignored);
  if (!options.json.empty() &&
      fs::weakly_canonical(fs::absolute(options.save)) == fs::weakly_canonical(fs::absolute(options.json)))
    throw InputError("--save and --json name the same file.");
  check_replaceable("--save", options.save, "a gpudiag recording",
                    [](std::string_view head) { return starts_with(head, wire::sync_marker); });
}

void Outputs::save_recording(const std::string& recording) {
  if (options_.save.empty()) return;
  failed_ |= !succeeds([&] {
    write_for_user(options_.save, recording);
    tell(format(
        "recording saved in {} ({}). It reveals the host name, the command line with secrets masked, file paths, "
        "function, kernel and NVTX names, and GPU UUIDs.",
        options_.save, bytes_text(static_cast<double>(recording.size()))));
  });
}

int Outputs::deliver(Evidence& evidence, Question question, Source source) {
  const bool live = source.kind != "files" && source.kind != "demo";
  const auto choose_window = [&] {
    evidence.window = find_window(evidence.timeline, options_.range, options_.from, options_.to);
    for (auto& run : evidence.earlier_runs)
      run.window = find_window(run.timeline, options_.range, options_.from, options_.to);
  };
  if (!live) choose_window();
  if (live && !succeeds(choose_window)) {
    failed_ = true;
    tell("the report covers the whole run instead.");
  }
  const bool probed = source.kind == "probe";
  const int status = publish(diagnose(evidence, question, std::move(source)));
  const auto failed = [](const Evidence& run) { return run.command && run.command->failed(); };
  if (live && (failed(evidence) || std::any_of(evidence.earlier_runs.begin(), evidence.earlier_runs.end(), failed)))
    return command_failed;
  const bool had_no_gpu =
      probed && (evidence.driver_failure || (!evidence.machine && evidence.timeline.devices.empty()));
  return had_no_gpu && status != bad_input ? no_gpu : status;
}

int Outputs::publish(Report report) {
  const bool live = report.source.kind != "files" && report.source.kind != "demo";
  report.gates = gates_.check(report);
  const auto json = render_json(report);
  if (!options_.json.empty() && !uses_standard_output())
    failed_ |= !succeeds([&] { write_for_user(options_.json, json); });
  if (live) keep_in_state_folder(json);
  failed_ |=
      !succeeds([&] { print(uses_standard_output() ? json : render_text(report, style_for(STDOUT_FILENO))); });

  bool gates_passed = true;
  for (const auto& gate : report.gates) {
    gates_passed &= gate.passed;
    if (!gate.passed && uses_standard_output()) tell(format("gate failed: {}: {}", gate.gate, gate.reason));
  }
  if (failed_) return bad_input;
  return gates_passed ? report_made : gate_failed;
}

}  // namespace gpudiag::cli
