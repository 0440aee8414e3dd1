#include "report/archive.h"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/messages.h"
#include "base/output_file.h"
#include "base/text.h"
#include "binary/paths.h"

namespace ptscript::report {
namespace {

namespace fs = std::filesystem;
using Copy = binary::Provenance::Copy;

// Hands the content over piece by piece, with the offset of each. Returns its size.
uint64_t read_through(const Copy& copy, const std::function<void(uint64_t, Bytes)>& take) {
  if (copy.from.empty()) {
    take(0, copy.bytes);
    return copy.bytes.size();
  }
  const File file(copy.from);
  std::vector<uint8_t> block(1 << 20);
  uint64_t offset = 0;
  for (size_t count = 0; (count = file.read(offset, block)) != 0; offset += count)
    take(offset, Bytes(block).first(count));
  return offset;
}

bool has_content(const std::string& path, const Copy& copy) {
  if (!binary::is_regular_file(path)) return false;
  const File file(path);
  bool same = true;
  const uint64_t size = read_through(copy, [&](uint64_t offset, Bytes bytes) {
    same = same && std::ranges::equal(file.read(offset, bytes.size()), bytes);
  });
  return same && size == file.size();
}

// A copy gets its name only once it is whole, and is no more open to others than the original.
void write_copy(const Copy& copy, const std::string& path) {
  const std::string partial = path + ".partial";
  fs::create_directories(binary::directory_of(path));
  fs::remove(partial);
  OutputFile file(partial);
  if (!copy.from.empty()) fs::permissions(partial, fs::status(copy.from).permissions() & fs::perms{0755});
  read_through(copy, [&](uint64_t /*offset*/, Bytes bytes) { file.write(text_of(bytes)); });
  file.close();
  fs::rename(partial, path);
}

void add(const Copy& copy, const std::string& folder, Archived& result) {
  for (const std::string& place : {copy.to, copy.second_choice}) {
    const std::string path = place.empty() ? "" : binary::resolve_in(folder, place);
    if (path.empty()) continue;
    if (!binary::exists(path)) {
      write_copy(copy, path);
    } else if (!has_content(path, copy)) {
      continue;
    }
    result.files++;
    result.bytes += fs::file_size(path);
    return;
  }
  note("{}/{} is another file than the recorded one, and is left as it is; use a new folder", folder,
       copy.to);
  result.missing++;
}

// Memory without a file has nothing to collect, and a kernel that never ran in the recording is not missed.
bool is_needed(const binary::Image& image, const recording::Recording& recording) {
  using enum binary::ImageKind;
  if (image.kind() != kernel) return image.kind() == file || image.kind() == vdso;
  return std::any_of(recording.events().begin(), recording.events().end(), [](const recording::Event& event) {
    return !event.attr.has(recording::AttrFlag::kExcludeKernel);
  });
}

// As images spell them. A name such as [vsyscall] is no file.
std::set<std::string> paths_mapped_as_code(const recording::Recording& recording) {
  std::set<std::string> paths;
  recording::Cursor cursor = recording.records({.order = recording::Order::kFile, .samples = false});
  while (const recording::Record* record = cursor.next()) {
    const auto* mmap = record->as<recording::Mmap>();
    if (mmap != nullptr && (mmap->prot & PROT_EXEC) != 0 && !mmap->path.starts_with('['))
      paths.insert(printable(mmap->path));
  }
  return paths;
}

}  // namespace

Archived archive(const samples::Session& session, const std::string& folder) {
  Archived result;
  std::set<std::pair<std::string, std::string>> done;
  const std::set<std::string> code = paths_mapped_as_code(session.recording());
  try {
    fs::create_directories(folder);
    for (const binary::Image* image : session.library().images()) {
      // `perf record -d` tells of the program's data files too, which are not for handing on.
      if (image->kind() == binary::ImageKind::file && image->architecture().machine == 0 &&
          !code.contains(image->path()))
        continue;
      const binary::Provenance from = image->provenance();
      if (from.copies.empty() && is_needed(*image, session.recording())) {
        write_note(from.problem);
        result.missing++;
      }
      for (const Copy& copy : from.copies) {
        if (done.emplace(copy.from, copy.to).second) add(copy, folder, result);
      }
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot write {}: {}", error.path1().string(), error.code().message());
  }
  return result;
}

}  // namespace ptscript::report
