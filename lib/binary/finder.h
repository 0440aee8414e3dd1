#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "binary/debuginfod.h"
#include "binary/elf_file.h"
#include "binary/mapping.h"
#include "binary/options.h"

namespace ptscript::binary {

// One search for a file: the first candidate that proves to be the wanted one ends it.
class Search {
 public:
  // With no id, any readable file will do.
  explicit Search(BuildId wanted) : wanted_(std::move(wanted)) {}

  // Each returns whether the search has ended. A path that is empty or absent leaves no trace.
  bool try_path(const std::string& path);
  bool try_debuginfod(FileRole role);
  bool try_file(std::unique_ptr<const ElfFile> file);
  void reject(std::string why);

  // What else the file must satisfy.
  std::function<bool(const ElfFile&)> suits = [](const ElfFile&) { return true; };

  const BuildId& wanted() const { return wanted_; }
  std::unique_ptr<const ElfFile> take() { return std::move(found_); }
  // Why the first file that was there is not the one. Empty if none was there.
  const std::string& rejection() const { return rejection_; }

 private:
  BuildId wanted_;
  std::unique_ptr<const ElfFile> found_;
  std::string rejection_;
};

// The file that holds an image's code, or why there is none.
struct Found {
  std::unique_ptr<const ElfFile> file;
  std::string problem;
  bool is_mismatch = false;  // a file was there, but not the recorded one
};

// Knows where files may lie. man/ptscript-binaries.7.md lists the places.
class Finder {
 public:
  explicit Finder(Options options);

  const Options& options() const { return options_; }
  // Where a path of the recorded machine lies on this one.
  std::string local(std::string_view path) const;
  // Where a path within the build-id cache lies.
  std::string cached(std::string_view path) const;
  // Whether a path of this machine may be opened on the word of a recording or a binary.
  bool permits(const std::string& path) const;
  // Whether the inode shows that this is not the mapped file. It can only on the recorded machine.
  bool is_replaced(const File& file, const Mapping& mapping) const;

  Found find_mapped_file(const Mapping& mapping) const;
  Found find_vdso(const Mapping& mapping) const;
  Found find_vmlinux(const BuildId& wanted, bool may_download) const;

  // The separate debug file of `code` that has the named section, or null. `path` is the recorded one.
  std::unique_ptr<const ElfFile> find_debug_file(const ElfFile& code, const std::string& path,
                                                 std::string_view section) const;
  // The file that dwz moved part of `debug`'s DWARF to, or null.
  std::unique_ptr<const ElfFile> find_shared_debug_file(const ElfFile& debug, const std::string& link,
                                                        const BuildId& id) const;

 private:
  bool is_overwritten(const File& file) const;
  bool try_cache(Search& search, std::string_view name) const;
  std::string beside(const ElfFile& file, const std::string& relative) const;

  Options options_;
  bool cache_is_in_symfs_;
};

// Where debug packages put the file with this id.
std::string debug_path_of(const BuildId& id);
// The folder of a build id in perf's cache, relative to the cache.
std::string cache_entry_of(const std::string& build_id);

}  // namespace ptscript::binary
