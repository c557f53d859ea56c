#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpudiag {

/// "--api-key" and "HF_TOKEN" name secrets; "--max-tokens" and "--keyframes" do not.
bool names_a_secret(std::string_view name);

/// Replaces whatever looks like a password, token or key with "***".
std::vector<std::string> mask_secrets(const std::vector<std::string>& arguments);

}  // namespace gpudiag
