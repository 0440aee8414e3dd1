// The part of Recording that finds and reads AUX data.
#include <algorithm>
#include <unordered_map>

#include "recording/input.h"
#include "recording/limits.h"
#include "recording/recording.h"

namespace ptscript::recording {
namespace {

// AuxBuffer::file of the data that is in unpacked_aux_.
constexpr uint32_t kUnpacked = ~uint32_t{0};

}  // namespace

const std::vector<AuxBuffer>& Recording::aux_buffers() const {
  std::call_once(aux_listed_, [this] {
    aux_buffers_.clear();
    if (!auxtrace_info_) return;
    list_aux_records();
    const auto samples_aux = [](const Event& event) { return event.attr.samples(sample_type::kAux); };
    if (std::any_of(events_.begin(), events_.end(), samples_aux)) list_aux_samples();
  });
  return aux_buffers_;
}

AuxBuffer Recording::aux_buffer_of(const Record& record) const {
  const auto& auxtrace = std::get<Auxtrace>(record.body);

  return {
      .queue = auxtrace.queue,
      .cpu = auxtrace.cpu,
      .tid = auxtrace.tid,
      .offset = auxtrace.offset,
      .reference = auxtrace.reference,
      .size = record.payload_size,
      .file = record.file,
      .file_offset = record.offset + record.bytes.size(),
  };
}

void Recording::list_aux_records() const {
  Cursor cursor = records({.order = Order::kFile, .samples = false});
  while (const Record* record = cursor.next()) {
    if (record->type == RecordType::kAuxtrace) aux_buffers_.push_back(aux_buffer_of(*record));
  }
}

void Recording::list_aux_samples() const {
  std::unordered_map<uint64_t, uint32_t> queue_of_id;
  for (const IdIndex::Entry& entry : id_index_) {
    if (entry.index < kMaxCpus) queue_of_id[entry.id] = entry.index;
  }
  std::optional<TemporaryFile> unpacked;
  ExpansionBudget budget;
  for (const DataFile& data : files_) budget.earn(data.file.size());
  Cursor cursor = records();
  while (const Record* record = cursor.next()) {
    const auto* sample = record->as<Sample>();
    if (sample == nullptr || sample->aux.empty()) continue;
    const SampleId& id = record->id;
    const auto queue = queue_of_id.find(id.id);
    AuxBuffer buffer{
        .queue = queue != queue_of_id.end() ? queue->second : std::max(id.cpu, 0),
        .cpu = id.cpu,
        .pid = id.pid,
        .tid = id.tid,
        .reference = id.time,
        .size = sample->aux.size(),
        .sample = record->ordinal,
        .file = record->file,
        .file_offset = record->offset + (sample->aux.data() - record->bytes.data()),
    };
    // Compressed data cannot be read at an offset, so it is set aside.
    if (record->was_compressed) {
      budget.spend(sample->aux.size());
      if (!unpacked) unpacked.emplace();
      buffer.file = kUnpacked;
      buffer.file_offset = unpacked->size();
      unpacked->append(sample->aux);
    }
    aux_buffers_.push_back(buffer);
  }
  if (unpacked) unpacked_aux_ = unpacked->open(path_);
}

size_t Recording::read(const AuxBuffer& buffer, uint64_t offset, std::span<uint8_t> into) const {
  if (offset >= buffer.size) return 0;
  const File& file = buffer.file == kUnpacked && unpacked_aux_ ? *unpacked_aux_ : files_.at(buffer.file).file;
  into = into.first(std::min<uint64_t>(into.size(), buffer.size - offset));
  const size_t size = file.read(buffer.file_offset + offset, into);
  if (size < into.size()) {
    report_damage(fmt::format("{} shrank while it was read: the AUX data from offset {} on is missing",
                              file.path(), buffer.file_offset + offset + size));
  }
  return size;
}

}  // namespace ptscript::recording
