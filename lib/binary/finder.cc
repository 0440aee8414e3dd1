#include "binary/finder.h"

#include <lzma.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/messages.h"
#include "binary/host.h"
#include "binary/paths.h"

namespace ptscript::binary {
namespace {

constexpr std::string_view kDeleted = " (deleted)";

// The name of a debug file and its CRC-32, from .gnu_debuglink.
struct DebugLink {
  std::string name;
  uint32_t checksum = 0;
};

DebugLink debug_link_of(const ElfFile& file) {
  DebugLink link;
  if (const Section* section = file.section(".gnu_debuglink")) {
    file.salvage("link to the debug file", [&] {
      const std::vector<uint8_t> bytes = file.read(*section);
      ByteReader reader(bytes, "the link", file.byte_order());
      const std::string_view name = reader.c_string();
      reader.skip(-reader.position() & 3);
      link = {std::string(base_name(name)), reader.u32()};
    });
  }
  return link;
}

uint32_t checksum_of(const ElfFile& file) {
  constexpr uint64_t kStep = 1 << 20;
  const uint64_t size = file.contents().size();
  uint32_t checksum = 0;
  for (uint64_t offset = 0; offset < size; offset += kStep) {
    const std::vector<uint8_t> bytes = file.read(offset, std::min(kStep, size - offset));
    checksum = lzma_crc32(bytes.data(), bytes.size(), checksum);
  }
  return checksum;
}

// `missing` says what is wrong if no file was there at all.
Found conclude(Search& search, const std::string& missing, std::string_view options) {
  if (auto file = search.take()) return {std::move(file)};
  const bool is_mismatch = !search.rejection().empty();
  const bool has_id = !search.wanted().empty();
  return {.problem = fmt::format("{}{}; supply the recorded file with {}{}",
                                 is_mismatch ? search.rejection() : missing,
                                 has_id && !is_mismatch ? " (build id " + search.wanted().hex() + ")" : "",
                                 options, has_id ? ", --buildid-dir or DEBUGINFOD_URLS" : ""),
          .is_mismatch = is_mismatch};
}

}  // namespace

std::string cache_entry_of(const std::string& build_id) {
  return fmt::format(".build-id/{}/{}", build_id.substr(0, 2), build_id.substr(2));
}

std::string debug_path_of(const BuildId& id) {
  return "/usr/lib/debug/" + cache_entry_of(id.hex()) + ".debug";
}

bool Search::try_path(const std::string& path) {
  if (found_ != nullptr) return true;
  if (path.empty() || !exists(path)) return false;
  std::optional<File> file;
  try {
    file.emplace(path);
    return try_file(ElfFile::open(*file));
  } catch (const Error& error) {
    reject(file ? fmt::format("cannot use {}: {}", path, error.what()) : error.what());
    return false;
  }
}

bool Search::try_debuginfod(FileRole role) {
  for (const std::string& id : wanted_.spellings()) {
    if (found_ == nullptr) try_path(ask_debuginfod(id, role));
  }
  return found_ != nullptr;
}

bool Search::try_file(std::unique_ptr<const ElfFile> file) {
  if (found_ != nullptr) return true;
  const BuildId& id = file->build_id();
  if (!wanted_.empty() && !wanted_.names(id)) {
    reject(fmt::format("{} is not the recorded file: it has {}, and the recording has {}", file->path(),
                       id.empty() ? "no build id" : "build id " + id.hex(), wanted_.hex()));
  } else if (suits(*file)) {
    found_ = std::move(file);
  }
  return found_ != nullptr;
}

void Search::reject(std::string why) {
  if (rejection_.empty()) rejection_ = std::move(why);
}

Finder::Finder(Options options)
    : options_(std::move(options)),
      cache_is_in_symfs_(options_.build_id_dir.empty() && !options_.symfs.empty()) {
  const char* home = std::getenv("HOME");
  if (options_.build_id_dir.empty() && home != nullptr) options_.build_id_dir = std::string(home) + "/.debug";
}

std::string Finder::local(std::string_view path) const {
  if (options_.symfs.empty()) return std::string(path);
  return resolve_in(options_.symfs, options_.symfs_layout == SymfsLayout::flat ? base_name(path) : path);
}

std::string Finder::cached(std::string_view path) const {
  if (cache_is_in_symfs_) return resolve_in(options_.symfs, fmt::format(".debug/{}", path));
  return options_.build_id_dir.empty() ? "" : fmt::format("{}/{}", options_.build_id_dir, path);
}

bool Finder::permits(const std::string& path) const {
  if (options_.symfs.empty()) return true;
  const std::string root = real_path(options_.symfs);
  return root == "/" || (!root.empty() && real_path(path).starts_with(root + "/"));
}

bool Finder::is_replaced(const File& file, const Mapping& mapping) const {
  return mapping.inode != 0 && options_.symfs.empty() && is_recorded_host(options_) &&
         !has_recorded_inode(file, mapping);
}

bool Finder::is_overwritten(const File& file) const {
  return options_.written != 0 && options_.symfs.empty() && is_recorded_host(options_) &&
         file.modified() > options_.written;
}

// Where a path that starts from the folder of `file` leads.
std::string Finder::beside(const ElfFile& file, const std::string& relative) const {
  const std::string path = directory_of(real_path(file.path())) + "/" + relative;
  return permits(path) ? path : "";
}

bool Finder::try_cache(Search& search, std::string_view name) const {
  for (const std::string& id : search.wanted().spellings()) {
    const std::string entry = cached(cache_entry_of(id));
    // Before perf 4.8 the entry was the file itself.
    const bool is_folder = exists(entry + "/.");
    if (search.try_path(is_folder ? cached(fmt::format("{}/{}", cache_entry_of(id), name)) : entry))
      return true;
  }
  return false;
}

Found Finder::find_mapped_file(const Mapping& mapping) const {
  Search search(mapping.build_id);
  search.suits = [&](const ElfFile& file) {
    if (!holds_code(file)) {
      search.reject(file.path() + " holds debug information, but no code");
      return false;
    }
    if (mapping.build_id.empty() && is_replaced(File(file.path()), mapping)) {
      search.reject(file.path() + " has been replaced since the recording: its inode differs");
      return false;
    }
    if (mapping.build_id.empty() && is_overwritten(File(file.path()))) {
      search.reject(file.path() + " was modified after the recording was written");
      return false;
    }
    return true;
  };

  // A name such as [vsyscall] is no file in the current folder.
  const std::string path = mapping.path.starts_with('[') && options_.symfs.empty() ? "" : local(mapping.path);
  search.try_path(path);
  // A file at a deleted file's path is another, unless its id says otherwise or the user put it there.
  if (mapping.path.ends_with(kDeleted) && !(mapping.build_id.empty() && options_.symfs.empty())) {
    search.try_path(local(mapping.path.substr(0, mapping.path.size() - kDeleted.size())));
  }
  if (!try_cache(search, "elf")) search.try_debuginfod(FileRole::code);
  return conclude(search,
                  "cannot find " + mapping.path + (options_.symfs.empty() ? "" : " in " + options_.symfs),
                  "--symfs");
}

Found Finder::find_vdso(const Mapping& mapping) const {
  Search search(mapping.build_id);
  // A process of 32 bits has a vDSO of its own, which a recording may list under the same name.
  search.suits = [&](const ElfFile& file) { return !file.is_64_bit() || mapping.start > UINT32_MAX; };
  if (!options_.symfs.empty()) search.try_path(local(mapping.path));
  try_cache(search, "vdso");
  if (std::vector<uint8_t> bytes = running_vdso();
      !bytes.empty() && (!mapping.build_id.empty() || runs_recorded_release(options_))) {
    search.try_file(std::make_unique<ElfFile>(
        std::make_unique<Contents>("the running kernel's [vdso]", std::move(bytes))));
  }
  search.try_debuginfod(FileRole::code);
  return conclude(search, "cannot find the recorded " + mapping.path, "--symfs");
}

Found Finder::find_vmlinux(const BuildId& wanted, bool may_download) const {
  Search search(wanted);
  search.suits = [](const ElfFile& file) { return file.section_of_type(SHT_SYMTAB) != nullptr; };
  if (const std::string& given = options_.vmlinux; !given.empty()) {
    if (!search.try_path(given.starts_with('/') ? given : local(given))) {
      search.reject(exists(given) ? given + " has no symbols" : "cannot find " + given);
    }
    return conclude(search, "", "--vmlinux");
  }
  try_cache(search, "elf");
  // Without an id, only a file that the user put there or that bears the release can be trusted.
  if (!wanted.empty() || !options_.symfs.empty()) {
    for (const char* path : {"vmlinux", "/boot/vmlinux"}) search.try_path(local(path));
  }
  if (!wanted.empty() || !options_.symfs.empty() || is_recorded_host(options_)) {
    for (const char* pattern :
         {"/boot/vmlinux-{}", "/usr/lib/debug/boot/vmlinux-{}", "/lib/modules/{}/build/vmlinux",
          "/usr/lib/debug/lib/modules/{}/vmlinux", "/usr/lib/debug/boot/vmlinux-{}.debug"}) {
      search.try_path(local(fmt::format(fmt::runtime(pattern), options_.kernel_release)));
    }
  }
  if (may_download) search.try_debuginfod(FileRole::debug_info);
  return conclude(search, "cannot find the recorded kernel", "--vmlinux");
}

std::unique_ptr<const ElfFile> Finder::find_debug_file(const ElfFile& code, const std::string& path,
                                                       std::string_view section) const {
  const DebugLink link = debug_link_of(code);
  const BuildId& id = code.build_id();
  if (id.empty() && link.name.empty()) return nullptr;
  Search search(id);
  search.suits = [&](const ElfFile& file) {
    // GNU tools once spelled a compressed .debug_info as .zdebug_info.
    return (file.section(section) != nullptr ||
            file.section(fmt::format(".z{}", section.substr(1))) != nullptr) &&
           (!id.empty() || checksum_of(file) == link.checksum);
  };

  const std::string directory = directory_of(path);
  if (!link.name.empty()) {
    for (const std::string& place : {directory, directory + "/.debug", "/usr/lib/debug" + directory}) {
      search.try_path(local(place + "/" + link.name));
    }
  }
  try_cache(search, "elf");
  try_cache(search, "debug");
  search.try_path(local("/usr/lib/debug" + path + ".debug"));
  search.try_path(local("/usr/lib/debug" + path));
  if (path.starts_with("/usr/lib/")) search.try_path(local("/usr/lib/debug" + path.substr(4)));
  if (!id.empty()) search.try_path(local(debug_path_of(id)));
  search.try_path(local(fmt::format("{}/.debug/{}", directory, base_name(path))));
  if (code.section(section) == nullptr) search.try_debuginfod(FileRole::debug_info);
  return search.take();
}

std::unique_ptr<const ElfFile> Finder::find_shared_debug_file(const ElfFile& debug, const std::string& link,
                                                              const BuildId& id) const {
  if (id.empty()) return nullptr;
  Search search(id);
  search.try_path(local(debug_path_of(id)));
  search.try_path(link.starts_with('/') ? local(link) : beside(debug, link));
  search.try_debuginfod(FileRole::debug_info);
  return search.take();
}

}  // namespace ptscript::binary
