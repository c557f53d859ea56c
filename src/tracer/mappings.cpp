#include "mappings.hpp"

#include <link.h>

#include <limits>
#include <utility>

#include "gpudiag/support/build_id.hpp"
#include "gpudiag/support/files.hpp"

namespace gpudiag::tracer {
namespace {

LoadedFile describe(const dl_phdr_info& object) {
  LoadedFile file{object.dlpi_name != nullptr ? object.dlpi_name : "", "",
                  std::numeric_limits<std::uintptr_t>::max(), 0, object.dlpi_addr};
  for (int i = 0; i < object.dlpi_phnum; ++i) {
    const auto& segment = object.dlpi_phdr[i];
    const auto address = object.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      file.start = std::min(file.start, address);
      file.end = std::max(file.end, address + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && file.build_id.empty()) {
      file.build_id = build_id_in({reinterpret_cast<const char*>(address), segment.p_memsz});
    }
  }
  return file;
}

}  // namespace

std::vector<LoadedFile> loaded_files() {
  std::vector<LoadedFile> files;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* found) {
        try {
          static_cast<std::vector<LoadedFile>*>(found)->push_back(describe(*object));
          return 0;
        } catch (const std::bad_alloc&) {
          return 1;
        }
      },
      &files);
  std::error_code ignored;
  for (auto& file : files) {
    if (&file == files.data()) file.path = fs::read_symlink("/proc/self/exe", ignored);
    if (!file.path.empty() && file.path[0] != '/' && file.path.find('/') != std::string::npos)
      file.path = fs::absolute(file.path, ignored);
  }
  return files;
}

void MappingLog::write_new(wire::BlockWriter& writer) {
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* count) {
        *static_cast<unsigned long long*>(count) = object->dlpi_adds;
        return 1;
      },
      &loads);
  if (std::exchange(loads_seen_, loads) == loads) return;
  for (const auto& file : loaded_files()) {
    if (!written_.emplace(file.start, file.path).second) continue;
    writer.add(wire::Mapping{static_cast<wire::Number>(file.start), static_cast<wire::Number>(file.end),
                             static_cast<wire::Number>(file.bias), writer.text(file.path),
                             writer.text(file.build_id)});
  }
}

}  // namespace gpudiag::tracer
