#include <dlfcn.h>

#include <array>
#include <functional>

#include "gpudiag/support/format.hpp"
#include "warmup_stages.hpp"

namespace gpudiag {
namespace {

constexpr int side = 64;
constexpr std::size_t values = std::size_t{side} * side;
constexpr float one = 1;
constexpr float zero = 0;

/// Any call's failure makes the library count as not installed: it may just be too new for this driver.
class Library {
 public:
  struct Unusable {};

  Library(const char* name, int newest, int oldest) {
    for (int version = newest; version >= oldest && handle_ == nullptr; --version) {
      for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
        if (handle_ == nullptr) handle_ = dlopen(format("{}{}.so.{}", folder, name, version).c_str(), RTLD_NOW);
      }
    }
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    auto* function = handle_ != nullptr ? reinterpret_cast<int (*)(Arguments...)>(dlsym(handle_, name)) : nullptr;
    if (function == nullptr || function(arguments...) != 0) throw Unusable{};
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace

void time_libraries(const Driver& driver, std::vector<ProbeStage>& stages) {
  int cuda = 0;
  driver.version(&cuda);
  const std::vector<float> ones(values, 1);
  Driver::Address input = 0;
  Driver::Address output = 0;
  driver.allocate(&input, sizeof(float) * values);
  driver.allocate(&output, sizeof(float) * values);
  driver.upload(input, ones.data(), sizeof(float) * values, nullptr);
  const auto output_is = [&](float expected) {
    std::vector<float> result(values);
    driver.download(result.data(), output, sizeof(float) * values, nullptr);
    driver.synchronize();
    return result == std::vector<float>(values, expected);
  };
  std::optional<Library> library;
  void* handle = nullptr;
  void* tensor = nullptr;
  const auto multiply = [&] {
    if (!library) library.emplace("libcublas", cuda / 1000, 10).call("cublasCreate_v2", &handle);
    library->call("cublasSgemm_v2", handle, 0, 0, side, side, side, &one, input, side, input, side, &zero, output,
                  side);
    return output_is(side);
  };
  const auto add = [&] {
    if (!library) {
      library.emplace("libcudnn", 9, 7).call("cudnnCreate", &handle);
      library->call("cudnnCreateTensorDescriptor", &tensor);
      library->call("cudnnSetTensor4dDescriptor", tensor, 0, 0, 1, 1, side, side);
    }
    library->call("cudnnAddTensor", handle, &one, tensor, input, &zero, tensor, output);
    return output_is(1);
  };
  for (const auto& [name, action] :
       {std::pair<const char*, std::function<bool()>>{"cuBLAS call", multiply}, {"cuDNN call", add}}) {
    try {
      library.reset();
      stages.push_back(time_stage(name, action));
    } catch (const Library::Unusable&) {
      continue;
    }
  }
}

}  // namespace gpudiag
