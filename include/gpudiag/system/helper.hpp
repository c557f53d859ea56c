#pragma once

#include <functional>
#include <vector>

namespace gpudiag {

/// Forks a process that does `work` for gpudiag beside a command, and then ends. It blocks every signal, has only
/// the `kept` descriptors, and is in no ProcessTree. Gives its id, or -1.
int start_helper(const std::vector<int>& kept, const std::function<void()>& work);

}  // namespace gpudiag
