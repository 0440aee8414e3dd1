#include "binary/kernel_image.h"

#include <algorithm>

#include "base/error.h"
#include "base/messages.h"
#include "binary/elf_symbols.h"
#include "binary/host.h"
#include "binary/paths.h"

namespace ptscript::binary {
namespace {

ImageNames kernel_names() {
  const std::string name(kKernelName);
  return {name, name, name};
}

// Where perf's cache keeps the copies of a kernel's memory, each in a folder of its own.
std::string kcore_folder_of(const std::string& build_id) { return "[kernel.kcore]/" + build_id; }

}  // namespace

KernelImage::KernelImage(const Mapping& mapping, const Finder& finder)
    : ElfImage(ImageKind::kernel, kernel_names(), mapping, finder),
      anchor_{mapping.path.substr(std::min(kKernelName.size(), mapping.path.size())), mapping.pgoff} {}

Found KernelImage::find() const {
  const Options& options = finder().options();
  if (!options.kallsyms.empty() || (options.vmlinux.empty() && !options.kcore_dir.empty())) return {};
  // A vmlinux is hundreds of megabytes, too many to fetch for names that kallsyms has.
  Found found = finder().find_vmlinux(mapping().build_id, /*may_download=*/dumps().empty());
  // The user should hear of a refused --vmlinux even if kallsyms makes up for it.
  if (!options.vmlinux.empty() && found.file == nullptr) write_note(found.problem);
  return found;
}

Layout KernelImage::lay_out(const ElfFile& file) const {
  const std::optional<uint64_t> linked =
      anchor_.address == 0 ? std::nullopt : symbol_value(file, anchor_.name);
  return Layout::of_kernel(file, linked ? anchor_.address - *linked : 0);
}

const std::vector<KernelImage::Dump>& KernelImage::dumps() const {
  return dumps_.get([&] {
    const Options& options = finder().options();
    const auto in = [](const std::string& folder) {
      return Dump{folder + "/kallsyms", folder + "/kcore", folder + "/modules"};
    };
    if (!options.kallsyms.empty()) {
      const bool has_siblings = base_name(options.kallsyms) == "kallsyms";
      return std::vector{has_siblings ? in(directory_of(options.kallsyms)) : Dump{options.kallsyms}};
    }
    if (!options.kcore_dir.empty()) return std::vector{in(options.kcore_dir)};

    const BuildId& id = mapping().build_id;
    std::vector<Dump> dumps;
    for (const std::string& hex : id.spellings()) {
      for (const std::string& copy : names_in(finder().cached(kcore_folder_of(hex)))) {
        const Dump paths = in(kcore_folder_of(hex) + "/" + copy);
        dumps.push_back({finder().cached(paths.kallsyms), finder().cached(paths.kcore),
                         finder().cached(paths.modules), true});
      }
    }
    if (options.symfs.empty() &&
        (id.empty() ? runs_recorded_release(options) : id.names(running_kernel_id()))) {
      dumps.push_back(in("/proc"));
    }
    for (const std::string& hex : id.spellings()) {
      dumps.push_back({finder().cached(fmt::format("{}/{}/kallsyms", kKernelName, hex))});
    }
    if (!options.symfs.empty()) {
      dumps.push_back(
          {finder().local("/proc/kallsyms"), finder().local("/proc/kcore"), finder().local("/proc/modules")});
    }
    std::erase_if(dumps, [](const Dump& dump) { return !exists(dump.kallsyms); });
    return dumps;
  });
}

const KernelImage::OpenDump& KernelImage::dump() const {
  return dump_.get([&] {
    std::string problem;
    for (const Dump& dump : dumps()) {
      try {
        auto kallsyms = std::make_unique<const Kallsyms>(dump.kallsyms, anchor_);
        if (kallsyms->is_of_recorded_boot() || !dump.needs_recorded_boot)
          return OpenDump{dump, std::move(kallsyms)};
      } catch (const Error& error) {
        problem = error.what();
      }
    }
    if (!problem.empty()) write_note(problem);
    return OpenDump();
  });
}

const Kallsyms* KernelImage::kallsyms() const { return dump().kallsyms.get(); }

const Kcore* KernelImage::kcore() const {
  const auto open = [&]() -> std::unique_ptr<const Kcore> {
    // Reading kallsyms takes a while, and is needless here without a kcore.
    const auto has_kcore = [](const Dump& dump) { return is_readable(dump.kcore); };
    if (std::none_of(dumps().begin(), dumps().end(), has_kcore)) return nullptr;
    const Dump& paths = dump().paths;
    if (kallsyms() == nullptr || !has_kcore(paths)) return nullptr;
    try {
      if (!kallsyms()->is_of_recorded_boot()) fail("{} is from another boot than the recording", paths.kcore);
      return std::make_unique<Kcore>(paths.kcore, paths.modules);
    } catch (const Error& error) {
      if (paths.kcore != kRunningKcore) write_note(error.what());
      return nullptr;
    }
  };
  return kcore_.get(open).get();
}

SymbolList KernelImage::load_symbols() const {
  SymbolList list = ElfImage::load_symbols();
  if (!list.empty() || kallsyms() == nullptr) return list;
  if (kcore() != nullptr) {
    kallsyms()->add_all_symbols(list);
  } else {
    kallsyms()->add_symbols_of("", list);
  }
  return list;
}

std::string KernelImage::long_name() const {
  if (file() != nullptr) return printable(file()->path());
  return kcore() != nullptr ? printable(kcore()->file().path()) : path();
}

bool KernelImage::is_object_file() const {
  return file() != nullptr || kcore() != nullptr || kallsyms() == nullptr;
}

uint64_t KernelImage::file_offset(uint64_t offset) const {
  return (is_all_kcore() ? kcore()->layout() : layout()).file_offset_of(offset).value_or(offset);
}

std::optional<uint64_t> KernelImage::address_of(uint64_t offset) const {
  return file() != nullptr ? ElfImage::address_of(offset) : offset;
}

std::optional<uint64_t> KernelImage::offset_of(uint64_t address) const {
  return file() != nullptr ? ElfImage::offset_of(address) : address;
}

Architecture KernelImage::architecture() const {
  return architecture_of(is_all_kcore() ? &kcore()->file() : file());
}

bool KernelImage::has_code() const {
  return kcore() != nullptr || (file() != nullptr && holds_code(*file()));
}

std::string KernelImage::why_no_code() const {
  if (found().is_mismatch) return found().problem;
  const BuildId& id = mapping().build_id;
  return fmt::format("cannot find the code of the recorded kernel{}; record with --kcore, or give --vmlinux",
                     id.empty() ? "" : " (build id " + id.hex() + ")");
}

size_t KernelImage::read(uint64_t offset, std::span<uint8_t> into) const {
  if (kcore() != nullptr) return kcore()->read(offset, into);
  if (has_code()) return ElfImage::read(offset, into);
  write_note(why_no_code());
  return 0;
}

Provenance KernelImage::provenance() const {
  Provenance result = ElfImage::provenance();
  result.problem = has_code() ? "" : why_no_code();
  result.symbols_from = symbol_table().origin();
  if (kcore() != nullptr) result.file = kcore()->file().path();
  if (kallsyms() == nullptr || (file() != nullptr && kcore() == nullptr)) return result;

  const Dump& paths = dump().paths;
  result.copies.push_back({paths.kallsyms, "proc/kallsyms"});
  // The running kernel's kcore is all of its memory, which is no thing to hand on.
  if (kcore() != nullptr && paths.kcore != kRunningKcore) {
    result.copies.push_back({paths.kcore, "proc/kcore"});
    if (exists(paths.modules)) result.copies.push_back({paths.modules, "proc/modules"});
  }
  return result;
}

}  // namespace ptscript::binary
