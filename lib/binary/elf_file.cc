#include "binary/elf_file.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/messages.h"
#include "base/text.h"
#include "binary/decompress.h"

namespace ptscript::binary {
namespace {

// The build id is among the first notes. Those after it, such as probes, may be many.
constexpr uint64_t kMostNoteBytes = 1 << 20;
// Nothing looks for a longer name, and every section may name the same huge string.
constexpr size_t kLongestSectionName = 255;

[[noreturn]] void fail_in_libelf() { fail("{}", elf_errmsg(-1)); }

}  // namespace

StringTable::StringTable(Bytes bytes) : text_(text_of(bytes)) {
  text_ = text_.substr(0, text_.rfind('\0') + 1);
}

void for_each_note(ByteReader notes, uint64_t alignment, const std::function<void(const Note&)>& visit) {
  const uint64_t mask = alignment == 8 ? 7 : 3;
  const auto align = [&] { notes.skip(std::min(-notes.position() & mask, notes.remaining())); };
  while (!notes.at_end()) {
    const uint32_t owner_size = notes.u32();
    const uint32_t description_size = notes.u32();
    Note note{.type = notes.u32()};
    note.owner = notes.text(owner_size);
    align();
    note.description = notes.bytes(description_size);
    align();
    visit(note);
  }
}

BuildId build_id_in(const Note& note) {
  return note.owner == "GNU" && note.type == NT_GNU_BUILD_ID ? BuildId(note.description) : BuildId();
}

ElfReader::ElfReader(const Contents& contents) {
  [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
  if (contents.in_memory()) {
    copy_.assign(contents.memory().begin(), contents.memory().end());
    elf_ = elf_memory(reinterpret_cast<char*>(copy_.data()), copy_.size());
  } else {
    file_ = contents.open();
    elf_ = elf_begin(file_->descriptor(), ELF_C_READ, nullptr);
  }
  if (elf_ == nullptr) fail_in_libelf();
}

// From then on, libelf and libdw take the section for a plain one. libelf frees only its own buffers.
void ElfReader::unpack(Elf_Scn* section, GElf_Shdr header) const {
  GElf_Chdr packing;
  if (gelf_getchdr(section, &packing) == nullptr) fail_in_libelf();
  Elf_Data* const data = elf_getdata(section, nullptr);
  Elf_Data* const raw = elf_rawdata(section, nullptr);
  if (data == nullptr || raw == nullptr) fail_in_libelf();
  const Bytes packed = Bytes(static_cast<const uint8_t*>(raw->d_buf), raw->d_size)
                           .subspan(gelf_fsize(elf_, ELF_T_CHDR, 1, EV_CURRENT));
  std::vector<uint8_t>& bytes =
      unpacked_.emplace_back(decompress_section(packed, packing.ch_type, packing.ch_size));
  for (Elf_Data* view : {data, raw}) {
    view->d_buf = bytes.data();
    view->d_size = bytes.size();
    view->d_type = ELF_T_BYTE;
  }
  header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  header.sh_size = bytes.size();
  gelf_update_shdr(section, &header);
}

Elf_Data* ElfReader::data(size_t section) const {
  Elf_Scn* handle = elf_getscn(elf_, section);
  GElf_Shdr header;
  if (gelf_getshdr(handle, &header) == nullptr) fail_in_libelf();
  if ((header.sh_flags & SHF_COMPRESSED) != 0) {
    // A table, such as that of the symbols, must also be converted, which only libelf can do.
    if (header.sh_type == SHT_PROGBITS) {
      unpack(handle, header);
    } else if (elf_compress(handle, 0, 0) < 0) {
      fail_in_libelf();
    }
  }
  Elf_Data* data = elf_getdata(handle, nullptr);
  if (data == nullptr) fail_in_libelf();
  if (data->d_buf == nullptr && data->d_size != 0) fail("section {} has no bytes", section);
  return data;
}

Bytes ElfReader::bytes(size_t section) const {
  const Elf_Data* found = data(section);
  return {static_cast<const uint8_t*>(found->d_buf), found->d_size};
}

void ElfReader::close() {
  if (file_) elf_cntl(elf_, ELF_C_FDDONE);
  file_.reset();
}

std::unique_ptr<const ElfFile> ElfFile::open(const File& file) {
  if (!is_compressed(file.read(0, SELFMAG)))
    return std::make_unique<ElfFile>(std::make_unique<Contents>(file));
  return std::make_unique<ElfFile>(
      std::make_unique<Contents>(file.path(), decompress(file.read(0, file.size()))));
}

ElfFile::ElfFile(std::unique_ptr<const Contents> contents) : contents_(std::move(contents)) {
  if (contents_->size() == 0) fail("it is empty");
  const ElfReader reader(*contents_);
  if (gelf_getehdr(reader.elf(), &header_) == nullptr) {
    const std::vector<uint8_t> start = read(0, std::min<uint64_t>(SELFMAG, contents_->size()));
    if (std::equal(start.begin(), start.end(), ELFMAG)) fail("its ELF header is damaged");
    return;
  }
  salvage("program headers", [&] { read_segments(reader.elf()); });
  salvage("section headers", [&] { read_sections(reader); });
  read_build_id();
}

void ElfFile::read_segments(Elf* elf) {
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) fail_in_libelf();
  for (size_t i = 0; i < count; i++) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, static_cast<int>(i), &segment) == nullptr) fail_in_libelf();
    segments_.push_back(segment);
  }
}

void ElfFile::read_sections(const ElfReader& reader) {
  size_t count = 0;
  if (elf_getshdrnum(reader.elf(), &count) != 0) fail_in_libelf();
  if (count == 0 && header_.e_shnum != 0) fail("they lie past the end of the file");
  for (size_t i = 0; i < count; i++) {
    Section section{{}, "", i};
    if (gelf_getshdr(elf_getscn(reader.elf(), i), &section) == nullptr) fail_in_libelf();
    sections_.push_back(section);
  }
  if (count == 0) return;
  size_t names_index = 0;
  if (elf_getshdrstrndx(reader.elf(), &names_index) != 0) fail_in_libelf();
  const StringTable names(reader.bytes(names_index));
  for (Section& section : sections_) {
    const char* name = names.at(section.sh_name);
    if (name != nullptr) section.name.assign(name, strnlen(name, kLongestSectionName));
  }
}

void ElfFile::read_build_id() {
  uint64_t budget = kMostNoteBytes;
  const auto search = [&](uint64_t offset, uint64_t size, uint64_t alignment) {
    if (!build_id_.empty() || size > budget) return;
    budget -= size;
    salvage("notes", [&] {
      const std::vector<uint8_t> notes = read(offset, size);
      for_each_note({notes, "a note", byte_order()}, alignment, [&](const Note& note) {
        if (build_id_.empty()) build_id_ = build_id_in(note);
      });
    });
  };
  for (const Section& section : sections_) {
    if (section.sh_type == SHT_NOTE) search(section.sh_offset, section.sh_size, section.sh_addralign);
  }
  if (header_.e_type == ET_CORE) return;
  for (const GElf_Phdr& segment : segments_) {
    if (segment.p_type == PT_NOTE) search(segment.p_offset, segment.p_filesz, segment.p_align);
  }
}

std::endian ElfFile::byte_order() const {
  return header_.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
}

const Section* ElfFile::section(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name == name && section.sh_type != SHT_NOBITS) return &section;
  }
  return nullptr;
}

const Section* ElfFile::section_of_type(uint32_t type) const {
  for (const Section& section : sections_) {
    if (section.sh_type == type) return &section;
  }
  return nullptr;
}

std::vector<uint8_t> ElfFile::read(uint64_t offset, uint64_t size) const {
  if (offset > contents_->size() || size > contents_->size() - offset) fail("the file is cut short");
  if (!contents_->in_memory()) return contents_->open().read(offset, size);
  const Bytes bytes = contents_->memory().subspan(offset, size);
  return {bytes.begin(), bytes.end()};
}

void ElfFile::salvage(std::string_view part, const std::function<void()>& action) const {
  try {
    action();
  } catch (const Error& error) {
    report_damage(part, error.what());
  }
}

void ElfFile::report_damage(std::string_view part, std::string_view cause) const {
  if (!damage_reported_.exchange(true)) note("cannot read the {} of {}: {}", part, path(), cause);
}

bool holds_code(const ElfFile& file) {
  bool has_hollow_code = false;
  for (const Section& section : file.sections()) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
    if (section.sh_type != SHT_NOBITS) return true;
    has_hollow_code = true;
  }
  return !has_hollow_code;
}

DynamicInfo read_dynamic_info(const ElfFile& file) {
  DynamicInfo info{.is_program = file.header().e_type == ET_EXEC};
  const Section* section = file.section_of_type(SHT_DYNAMIC);
  if (section == nullptr) return info;
  file.salvage("dynamic section", [&] {
    const ElfReader reader(file.contents());
    Elf_Data* data = reader.data(section->index);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr && entry.d_tag != DT_NULL; i++) {
      const uint64_t value = entry.d_un.d_val;
      // Linkers from before DF_1_PIE still gave DT_DEBUG to programs alone.
      if (entry.d_tag == DT_DEBUG || (entry.d_tag == DT_FLAGS_1 && (value & DF_1_PIE) != 0)) {
        info.is_program = true;
      }
      if (entry.d_tag == DT_SONAME && info.soname.empty()) {
        const char* name = StringTable(reader.bytes(section->sh_link)).at(value);
        if (name != nullptr) info.soname = name;
      }
    }
  });
  return info;
}

}  // namespace ptscript::binary
