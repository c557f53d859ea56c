#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "gpudiag/import/nsys.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/log.hpp"
#include "gpudiag/support/text.hpp"
#include "gpudiag/system/child.hpp"

namespace gpudiag {
std::vector<std::string> find_nsys() {
  std::vector<std::string> found;
  const auto path = environment("PATH");
  for (const auto folder : split(path, ':')) {
    const auto candidate = std::string(folder) + "/nsys";
    if (found.empty() && !folder.empty() && access(candidate.c_str(), X_OK) == 0) found.push_back(candidate);
  }
  const auto pattern = environment("GPUDIAG_SYSROOT") +
                       "{/usr/local/cuda*/bin,/opt/nvidia/nsight-compute/*/host/target-linux*,/opt/nvidia/"
                       "nsight-systems*/*/bin}/nsys";
  glob_t matches{};
  glob(pattern.c_str(), GLOB_BRACE, nullptr, &matches);
  for (auto i = matches.gl_pathc; i-- > 0;) found.emplace_back(matches.gl_pathv[i]);
  globfree(&matches);
  return found;
}

void import_nsys_report(const fs::path& path, const std::string& name, Assembler& assembler) {
  const auto programs = find_nsys();  // Only one as new as the report can export it.
  for (const auto& nsys : programs) {
    const TemporaryFolder folder;  // A failed export leaves a broken file behind.
    const auto report = folder.path() / (path.extension() == ".qdrep" ? "report.qdrep" : "report.nsys-rep");
    const auto exported = folder.path() / "export.sqlite";
    fs::create_symlink(fs::absolute(path), report);
    const Descriptor quiet(open("/dev/null", O_WRONLY | O_CLOEXEC));
    ChildOptions options;
    options.arguments = {nsys, "export", "--type", "sqlite", "--output", exported, report};
    options.output = quiet.get();
    tell("exporting the report with " + nsys);
    const auto run = run_child(options);
    if (run.interrupted) throw InputError("the export was interrupted.");
    if (!run.failed() && fs::exists(exported)) return import_nsys_sqlite(exported, assembler);
  }
  const fs::path shown = name.empty() || name == "-" ? "report.nsys-rep" : name;
  const auto output = shell_quoted(fs::path(shown).replace_extension(".sqlite").string());
  throw InputError(format(
      "it is an Nsight Systems report, and {}. With an nsys at least as new as the one that recorded it, run\n"
      "  nsys export --type sqlite --output {} {}\nand then\n  gpudiag analyze {}",
      programs.empty() ? "no nsys was found on this machine" : "the nsys on this machine could not export it",
      output, shell_quoted(shown.string()), output));
}

}  // namespace gpudiag
