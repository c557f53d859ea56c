#include "gpudiag/record/python_hook.hpp"

#include <cstdlib>

#include "gpudiag/support/embedded.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {

PythonHook::PythonHook(const std::string& module, std::vector<std::string> imported) : module_(module) {
  fs::create_directory(modules_);
  imported.insert(imported.end(), {"sitecustomize", "gpudiag_hook", module});
  for (const auto& name : imported) write_file(modules_ / (name + ".py"), *embedded_file(name + ".py"));
}

std::map<std::string, std::string> PythonHook::environment(const std::string& python_path) const {
  return {{"PYTHONPATH", modules_.string() + (python_path.empty() ? "" : ":" + python_path)},
          {"GPUDIAG_HOOK", module_}};
}

std::map<int, std::vector<std::vector<std::string>>> PythonHook::results(const char* extension) const {
  std::map<int, std::vector<std::vector<std::string>>> all;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(modules_, ignored)) {
    const auto text = entry.path().extension() == extension ? read_file(entry.path()).value_or("") : "";
    auto lines = split(text, '\n');
    lines.pop_back();  // It is empty, or not yet whole.
    for (const auto line : lines) {
      const auto fields = split(line, '\t');
      all[std::atoi(entry.path().filename().c_str())].emplace_back(fields.begin(), fields.end());
    }
  }
  return all;
}

}  // namespace gpudiag
