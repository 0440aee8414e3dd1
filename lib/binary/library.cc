#include "binary/library.h"

#include <map>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "binary/anonymous_image.h"
#include "binary/function_image.h"
#include "binary/jitdump.h"
#include "binary/kernel_image.h"
#include "binary/module_image.h"
#include "binary/paths.h"
#include "binary/source_files.h"

namespace ptscript::binary {
namespace {

// Kernels from 4.14 to 4.19 enter through a copy of this page for each CPU.
constexpr std::string_view kEntryTrampoline = "__entry_SYSCALL_64_trampoline";

bool is_anonymous(const Mapping& mapping) {
  const std::string& path = mapping.path;
  return path == "//anon" || path == "[heap]" || path.starts_with("[stack") || path.starts_with("/SYSV") ||
         path.starts_with("/dev/zero") || path.starts_with("/anon_hugepage") || mapping.huge_pages;
}

ImageNames file_names(const std::string& path) { return {path, std::string(base_name(path)), path}; }

// Tells apart the files that have had one path.
std::string identity_of(const Mapping& mapping) {
  if (!mapping.build_id.empty()) return mapping.build_id.hex();
  return fmt::format("{}:{}:{}:{}", mapping.device_major, mapping.device_minor, mapping.inode,
                     mapping.inode_generation);
}

}  // namespace

struct Library::State {
  explicit State(Options options) : finder(std::move(options)) {}

  // The image with this key, made from `arguments` if it is new.
  template <class Kind, class... Arguments>
  const Image* shared(const std::string& key, const Arguments&... arguments) {
    const Image*& image = by_key[key];
    if (image == nullptr) image = images.emplace_back(std::make_unique<Kind>(arguments...)).get();
    return image;
  }

  Placement place_in_kernel(const Mapping& mapping) {
    if (mapping.path == kEntryTrampoline && kernel != nullptr) return {kernel, mapping.pgoff};
    // Some versions of perf leave out the closing bracket.
    if (mapping.path.starts_with(kKernelName.substr(0, kKernelName.size() - 1))) {
      const Image* image = shared<KernelImage>(fmt::format("kernel {:x}", mapping.pgoff), mapping, finder);
      kernel = static_cast<const KernelImage*>(image);
      return {image, mapping.start};
    }
    const std::string key =
        fmt::format("module {:x} {} {}", mapping.start, identity_of(mapping), mapping.path);
    return {shared<ModuleImage>(key, mapping, finder, kernel), mapping.start};
  }

  Placement place_in_process(const Mapping& mapping) {
    if (is_anonymous(mapping)) {
      const ImageNames names = mapping.executable ? perf_map_names(mapping.pid) : file_names(mapping.path);
      return {shared<AnonymousImage>("anonymous " + names.path, names, mapping.executable, finder),
              mapping.start};
    }
    const ImageNames names = file_names(mapping.path);
    if (mapping.path == "[vdso]") {
      const std::string key = fmt::format("vdso {} {}", mapping.start > UINT32_MAX, mapping.build_id.hex());
      return {shared<ElfImage>(key, ImageKind::vdso, names, mapping, finder), 0};
    }
    const std::string key = fmt::format("file {} {}", identity_of(mapping), mapping.path);
    return {shared<ElfImage>(key, ImageKind::file, names, mapping, finder), mapping.pgoff};
  }

  const Finder finder;
  SourceFiles sources{finder};
  KernelSlot kernel = nullptr;
  std::mutex mutex;  // for all below
  std::vector<std::unique_ptr<Image>> images;
  std::unordered_map<std::string, const Image*> by_key;
  std::map<std::pair<std::string, int32_t>, std::vector<JitFunction>> jitdumps;  // by path and pid
};

Library::Library(Options options) : state_(std::make_unique<State>(std::move(options))) {}

Library::~Library() = default;

Placement Library::place(const Mapping& mapping) {
  const std::lock_guard lock(state_->mutex);
  return mapping.kernel ? state_->place_in_kernel(mapping) : state_->place_in_process(mapping);
}

Placement Library::place(NamedRange range) {
  const uint64_t start = range.start;
  const std::lock_guard lock(state_->mutex);
  return {state_->images.emplace_back(std::make_unique<RangeImage>(std::move(range), state_->kernel)).get(),
          start};
}

std::vector<JitFunction> Library::jit_functions(const Mapping& mapping) {
  if (!is_jitdump(mapping)) return {};
  const std::lock_guard lock(state_->mutex);
  const auto [known, is_new] = state_->jitdumps.try_emplace({mapping.path, mapping.pid});
  if (is_new) {
    Jitdump dump = read_jitdump(mapping, state_->finder);
    std::move(dump.images.begin(), dump.images.end(), std::back_inserter(state_->images));
    known->second = std::move(dump.functions);
  }
  return known->second;
}

const SourceText* Library::source_text(const Image& image, uint64_t offset) const {
  return state_->sources.text_at(image, offset);
}

std::vector<const Image*> Library::images() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<const Image*> images;
  images.reserve(state_->images.size());
  for (const auto& image : state_->images) images.push_back(image.get());
  return images;
}

}  // namespace ptscript::binary
