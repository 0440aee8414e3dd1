// The section .BTF.ext has three tables: functions, source lines and CO-RE relocations. Each is grouped by
// the section of the code, and each record starts with the offset of an instruction there. libbpf reads them
// only to load a program, and shows them to nobody.
#include "binary/bpf_object.h"

#include <linux/bpf.h>

#include <map>

#include "binary/elf_file.h"

namespace ptscript::binary {
namespace {

// The name of a section, as an offset in the strings, and an offset in that section.
using Place = std::pair<uint32_t, uint32_t>;

// `header` is at the table's offset and size, unless it is too old to have them.
template <class Visit>
void for_each_record(ByteReader& header, ByteReader tables, Visit visit) {
  if (header.at_end()) return;
  tables.skip(header.u32());
  ByteReader table = tables.part(header.u32());
  if (table.at_end()) return;
  const uint32_t record_size = table.u32();
  while (!table.at_end()) {
    const uint32_t section = table.u32();
    for (uint32_t count = table.u32(); count > 0; count--) {
      ByteReader record = table.part(record_size);
      visit(Place(section, record.u32()), record);
    }
  }
}

// What holds from the last entry at or before `place` on.
template <class T>
const T& entry_at(const std::map<Place, T>& entries, Place place) {
  const auto after = entries.upper_bound(place);
  if (after == entries.begin() || std::prev(after)->first.first != place.first)
    fail("an instruction has no function or no source line");
  return std::prev(after)->second;
}

}  // namespace

BpfObject::BpfObject(const std::string& path) {
  const std::unique_ptr<const ElfFile> file = ElfFile::open(File(path));
  if (!file->is_elf() || file->header().e_machine != EM_BPF) fail("{} is not a BPF object", path);
  const Section* types = file->section(".BTF");
  const Section* extension = file->section(".BTF.ext");
  if (types == nullptr || extension == nullptr) fail("{} has no BTF; compile it with -g", path);
  types_.emplace(file->read(*types), path);
  try {
    const std::vector<uint8_t> bytes = file->read(*extension);
    read_extension({bytes, ".BTF.ext", file->byte_order()});
  } catch (const Error& error) {
    fail("{} is damaged: {}", path, error.what());
  }
}

void BpfObject::read_extension(ByteReader reader) {
  reader.skip(4);  // magic, version and flags
  ByteReader header = reader.part(reader.u32() - uint64_t{8});
  std::map<Place, size_t> starts;
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    starts[place] = functions_.size();
    functions_.push_back({types_->name_of(record.u32())});
  });
  std::map<Place, Line> lines;
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    Line line{types_->string_at(record.u32()), types_->string_at(record.u32())};
    const uint32_t position = record.u32();
    line.number = BPF_LINE_INFO_LINE_NUM(position);
    line.column = BPF_LINE_INFO_LINE_COL(position);
    functions_[entry_at(starts, place)].lines.push_back(lines[place] = line);
  });
  for_each_record(header, reader, [&](Place place, ByteReader& record) {
    const uint32_t type = record.u32();
    const std::string_view indexes = types_->string_at(record.u32());
    if (record.u32() > BPF_CORE_FIELD_RSHIFT_U64) return;  // it asks about a type or an enumerator
    functions_[entry_at(starts, place)].accesses.push_back(
        {entry_at(lines, place), indexes, {*types_, type, indexes}});
  });
}

}  // namespace ptscript::binary
