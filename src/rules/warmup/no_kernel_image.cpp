// With no code that fits the GPU, every launch fails, though a sync still succeeds.
#include <algorithm>
#include <cmath>

#include "gpudiag/model/gpu_table.hpp"
#include "gpudiag/rules/pasted.hpp"
#include "gpudiag/support/cuda_errors.hpp"
#include "start_up.hpp"

namespace gpudiag::checks::no_kernel_image {
namespace {

/// The 120 of "sm_120", or of the "12.0" after another marker.
int architecture_after(std::string_view message, std::string_view marker) {
  const auto rest = after(message, marker).value_or("");
  const double number =
      starts_with(rest, "sm_") ? leading_number(rest.substr(3)).value_or(0) : leading_number(rest).value_or(0) * 10;
  return number > 0 && number < 1000 ? static_cast<int>(std::lround(number)) : 0;
}

std::optional<Finding> in_text(const Analysis& analysis) {
  constexpr int blackwell = 100;
  constexpr int turing = 75;
  const auto* error = pasted_error(analysis.evidence, ErrorMessage::Cause::no_kernel_image);
  if (error == nullptr) return std::nullopt;
  Device device;
  device.name = system_fact(analysis.evidence, "gpu");
  int gpu = std::max({architecture_after(error->line, "CUDA capability "),
                      architecture_after(error->line, "of cuda capability "),
                      architecture_after(error->line, "capability (CC) ")});
  if (gpu == 0) gpu = throughput_of(device).architecture;
  auto audience = audience_of(analysis);
  if (analysis.evidence.logs.cuda_available) audience.framework = Framework::pytorch;
  const auto build = format("Install a build that supports this GPU, or compile for it ({}).",
                            gpu != 0 ? format("nvcc -arch=sm_{}", gpu) : "nvcc -arch=native");
  // From PyTorch's release notes: 2.7 added Blackwell with CUDA 12.8, and from 2.8 on those wheels lack the oldest
  // GPUs.
  const auto wheel =
      gpu >= blackwell ? "Install PyTorch 2.7 or later, built for CUDA 12.8 or later: `pip install --upgrade "
                         "--force-reinstall torch --index-url https://download.pytorch.org/whl/cu128`."
      : gpu >= turing  ? "Install a newer PyTorch, built for CUDA 12."
      : gpu >= 50      ? "Install a PyTorch built for CUDA 12.6 or older, which still has code for this GPU: `pip "
                         "install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu126`."
                  : "Compile PyTorch with this GPU in TORCH_CUDA_ARCH_LIST, or use an old release that has it.";
  auto finding =
      finding_of(*error, Severity::error,
                 advise({{Framework::pytorch, on_a_jetson, "Install NVIDIA's torch wheel for this JetPack."},
                         {Framework::pytorch, gpu != 0 ? wheel : build},
                         build},
                        audience));
  std::vector<std::string> targets;
  for (const auto word : words(after(error->line, "supports CUDA capabilities ").value_or(""))) {
    if (!starts_with(word, "sm_") && !starts_with(word, "compute_")) break;
    targets.emplace_back(word.substr(0, word.find('.')));
  }
  if (!targets.empty()) finding.summary += format(" The build has code for {}.", join(targets, " "));
  finding.headline =
      format("The program has no code for this GPU{}.", gpu != 0 ? format(", which is sm_{}", gpu) : "");
  finding.next_command = "gpudiag usage";
  return finding;
}

Outcome look(const Analysis& analysis) {
  constexpr const char* fix =
      "Build it for this GPU (nvcc -arch=native), or install a build that supports it. `gpudiag warmup FILE` lists "
      "what a file was built for.";
  if (const auto files = files_where(analysis, &GpuCode::cannot_run); !files.empty()) {
    // Code can also lie outside the fatbin section, and a package may ship a file for each GPU, so this is no
    // verdict.
    return make_finding(
        Severity::warning,
        format("No code that runs on sm_{}{} was found in {}.", *analysis.evidence.code->architecture,
               analysis.evidence.system.count("cuda_version") != 0
                   ? " under CUDA " + analysis.evidence.system.at("cuda_version")
                   : "",
               files),
        fix);
  }
  for (const auto& framework : analysis.evidence.software.frameworks) {
    if (!framework.code || !framework.code->cannot_run()) continue;
    return make_finding(Severity::error,
                        format("{} {} has no code for this GPU, only for {}.", framework.name, framework.version,
                               join(framework.code->targets, " ")),
                        fix);
  }
  const auto& timeline = analysis.timeline;
  const Index failed =
      timeline.failed_call([](const Call& one) { return is_launch(one.kind) && lacks_code(one.result); });
  if (failed == none) return in_text(analysis);
  const auto call = timeline.calls[failed];
  std::string library;
  for (const auto& event : timeline.set_ups) {
    if (event.kind == SetUp::Kind::caller && event.start <= call.end) library = timeline.strings[event.library];
  }
  auto finding = make_finding(Severity::error,
                              format("A launch{} failed with {}, and ran nothing.",
                                     library.empty() ? "" : " from " + library, cuda_error_text(call.result)),
                              fix);
  finding.headline =
      format("{} has no code that this GPU and driver can run.", library.empty() ? "The program" : library);
  if (call.site != none) finding.sites = {timeline.sites[call.site]};
  finding.evidence = {{"error", call.result}};
  if (!library.empty()) finding.evidence.emplace_back("library", library);
  return finding;
}

}  // namespace

Check declare() {
  return Check("no-kernel-image", Question::warmup)
      .needs({Input::trace, Input::gpu_code, Input::driver})
      .explains({"command-failed"})
      .looks(look);
}

}  // namespace gpudiag::checks::no_kernel_image
