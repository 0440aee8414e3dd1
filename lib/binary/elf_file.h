#pragma once

#include <gelf.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/file.h"
#include "binary/build_id.h"
#include "binary/contents.h"

namespace ptscript::binary {

struct Section : GElf_Shdr {
  std::string name;
  size_t index = 0;
};

// A section of strings, which other sections name by offset.
class StringTable {
 public:
  // Text after the last NUL is left out.
  explicit StringTable(Bytes bytes);
  // Null if `offset` lies outside.
  const char* at(uint64_t offset) const { return offset < text_.size() ? &text_[offset] : nullptr; }

 private:
  std::string_view text_;
};

struct Note {
  std::string_view owner;
  uint32_t type = 0;
  Bytes description;
};

// Visits the notes up to the first that is cut short, for which it throws an Error.
void for_each_note(ByteReader notes, uint64_t alignment, const std::function<void(const Note&)>& visit);
// Empty if the note is of another kind.
BuildId build_id_in(const Note& note);

// One thread's libelf descriptor. What it has returned stays valid for as long as it lives.
class ElfReader {
 public:
  explicit ElfReader(const Contents& contents);
  ElfReader(const ElfReader&) = delete;
  ElfReader& operator=(const ElfReader&) = delete;
  ~ElfReader() { elf_end(elf_); }

  Elf* elf() const { return elf_; }
  // Uncompressed, and in the host's byte order. These throw an Error if the section is damaged.
  Elf_Data* data(size_t section) const;
  Bytes bytes(size_t section) const;
  // Gives back the file descriptor. Nothing new can be read afterwards.
  void close();

 private:
  void unpack(Elf_Scn* section, GElf_Shdr header) const;

  std::optional<File> file_;
  mutable std::vector<std::vector<uint8_t>> unpacked_;
  std::vector<uint8_t> copy_;  // libelf writes to an image in memory
  Elf* elf_ = nullptr;
};

// The headers and the build id of a file. A file that is not ELF has none, but still has contents.
class ElfFile {
 public:
  // Unpacks a compressed file.
  static std::unique_ptr<const ElfFile> open(const File& file);
  explicit ElfFile(std::unique_ptr<const Contents> contents);

  const Contents& contents() const { return *contents_; }
  const std::string& path() const { return contents_->path(); }
  bool is_elf() const { return header_.e_ident[EI_CLASS] != ELFCLASSNONE; }
  bool is_64_bit() const { return header_.e_ident[EI_CLASS] == ELFCLASS64; }
  std::endian byte_order() const;
  const GElf_Ehdr& header() const { return header_; }
  const std::vector<GElf_Phdr>& segments() const { return segments_; }
  const std::vector<Section>& sections() const { return sections_; }
  const BuildId& build_id() const { return build_id_; }

  // The first such section whose bytes are in this file, or null.
  const Section* section(std::string_view name) const;
  const Section* section_of_type(uint32_t type) const;
  // As they lie in the file. Throws an Error if the file ends before they do.
  std::vector<uint8_t> read(uint64_t offset, uint64_t size) const;
  std::vector<uint8_t> read(const Section& section) const { return read(section.sh_offset, section.sh_size); }
  // Reads a word of the file's class.
  uint64_t word(ByteReader& reader) const { return is_64_bit() ? reader.u64() : reader.u32(); }

  // Runs `action`, which reads `part` of the file. An Error costs only the rest of that action.
  void salvage(std::string_view part, const std::function<void()>& action) const;
  // Writes a note, if it is the first about this file.
  void report_damage(std::string_view part, std::string_view cause) const;

 private:
  void read_segments(Elf* elf);
  void read_sections(const ElfReader& reader);
  void read_build_id();

  std::unique_ptr<const Contents> contents_;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> segments_;
  std::vector<Section> sections_;  // by index
  BuildId build_id_;
  mutable std::atomic<bool> damage_reported_ = false;
};

// False for a debug file, which has the headers of its program but none of the code.
bool holds_code(const ElfFile& file);

// What the dynamic section says of a file.
struct DynamicInfo {
  std::string soname;
  bool is_program = false;
};
DynamicInfo read_dynamic_info(const ElfFile& file);

}  // namespace ptscript::binary
