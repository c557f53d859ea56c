// An optimiser that is not fused passes over all parameters once for each term of its formula.
#include "cheaper_kernels.hpp"

namespace gpudiag::checks::unfused_optimizer {
namespace {

const std::string for_anyone =
    "Make the optimiser with fused=True and without foreach, as in torch.optim.AdamW(parameters, fused=True); Adam "
    "and SGD take it too. For another, wrap its step in torch.compile.";
const Wording for_lightning{
    Harness::lightning,
    "In configure_optimizers, give Adam, AdamW or SGD fused=True. In mixed precision Lightning then refuses "
    "gradient_clip_val: drop it, and in bf16 call torch.nn.utils.clip_grad_norm_ in on_before_optimizer_step."};
const Advice for_adam{
    {Harness::trainer, "If the optimiser is AdamW, set optim=\"adamw_torch_fused\" in TrainingArguments."},
    for_lightning,
    for_anyone};
const Advice for_others{{Harness::trainer,
                         "TrainingArguments has no fused SGD. Give the Trainer "
                         "optimizers=(torch.optim.SGD(model.parameters(), lr, fused=True), None)."},
                        for_lightning,
                        for_anyone};

Time fixed(const KernelUse& use, const KernelWork& work) {
  // Tensors read and written for each parameter: 7 of AdamW's 20, and 5 of the 8 or 11 of SGD with momentum.
  constexpr double adam_gain = 20.0 / 7;
  constexpr double sgd_gain = 9.5 / 5;
  return scaled(use.length, 1 / (work.adam ? adam_gain : sgd_gain));
}

Finding describe(const Wasted& wasted) {
  auto finding = make_finding(
      Severity::info,
      format("The optimiser makes several passes over all parameters, which took {} of the kernel time.",
             wasted.share()),
      advise(wasted.work.adam ? for_adam : for_others, wasted.audience) + " Results differ only by rounding.");
  finding.headline = format("{} of the kernel time goes to an optimiser that is not fused.", wasted.share());
  return finding;
}

constexpr CheaperKernels rule{Waste::optimiser, fixed, describe};

}  // namespace

Check declare() { return kernel_check<rule>("unfused-optimizer").suggests({"fused-optimizer"}); }

}  // namespace gpudiag::checks::unfused_optimizer
