#include "recording/cursor.h"

#include <array>
#include <deque>

#include "base/messages.h"
#include "recording/decompressor.h"
#include "recording/limits.h"
#include "recording/record_stream.h"
#include "recording/round_queue.h"

namespace ptscript::recording {
namespace {

// The records of one file, with the compressed ones opened.
class ExpandedStream {
 public:
  ExpandedStream(const Recording& recording, uint32_t file)
      : recording_(recording), file_(file), stream_(recording, file) {}

  bool next(RawRecord& record) {
    while (!(expanding_ && next_inside(record))) {
      if (!stream_.next(record)) {
        if (decompressor_ && decompressor_->is_mid_record()) give_up_expanding("it ends within a record");
        return false;
      }
      if (record.type != RecordType::kCompressed && record.type != RecordType::kCompressed2) return true;
      if (!gave_up_) start_expanding(record);
    }
    return true;
  }

  bool is_expanding() const { return expanding_; }
  uint64_t position() const { return stream_.position(); }

 private:
  void start_expanding(const RawRecord& record) {
    if (!decompressor_) decompressor_.emplace(recording_.header().order);
    compressed_offset_ = record.offset;
    expanding_ = true;
    guard([&] { decompressor_->feed(record); });
  }

  bool next_inside(RawRecord& record) {
    guard([&] { expanding_ = decompressor_->next(record); });
    return expanding_;
  }

  template <class Step>
  void guard(Step step) {
    try {
      step();
    } catch (const LimitError&) {
      throw;
    } catch (const Error& error) {
      give_up_expanding(error.what());
    }
  }

  void give_up_expanding(std::string_view reason) {
    recording_.report_damage(
        fmt::format("{} is damaged at offset {}: the compressed records from there on are lost ({})",
                    recording_.files()[file_].file.path(), compressed_offset_, reason));
    decompressor_.reset();
    expanding_ = false;
    gave_up_ = true;
  }

  const Recording& recording_;
  uint32_t file_;
  RecordStream stream_;
  std::optional<Decompressor> decompressor_;
  uint64_t compressed_offset_ = 0;
  bool expanding_ = false;
  bool gave_up_ = false;
};

// The records of all files. As in perf, the files take turns of 2 MiB.
class InterleavedStream {
 public:
  explicit InterleavedStream(const Recording& recording) {
    for (uint32_t file = 0; file < recording.files().size(); file++) {
      streams_.push_back(std::make_unique<ExpandedStream>(recording, file));
    }
    turn_start_ = streams_.front()->position();
  }

  bool next(RawRecord& record) {
    constexpr uint64_t kTurn = 2 << 20;
    while (!streams_.empty()) {
      ExpandedStream& stream = *streams_.front();
      if (streams_.size() > 1 && !stream.is_expanding() && stream.position() - turn_start_ >= kTurn) {
        streams_.push_back(std::move(streams_.front()));
      } else if (stream.next(record)) {
        return true;
      }
      streams_.pop_front();
      if (!streams_.empty()) turn_start_ = streams_.front()->position();
    }
    return false;
  }

 private:
  std::deque<std::unique_ptr<ExpandedStream>> streams_;
  uint64_t turn_start_ = 0;
};

// perf sorts only if the side band has times too, but in a pipe it cannot know that beforehand.
bool can_sort(const Recording& recording) {
  return recording.header().is_pipe || recording.events()[0].attr.has(AttrFlag::kSampleIdAll);
}

}  // namespace

class Cursor::Pass {
 public:
  Pass(const Recording& recording, CursorOptions options)
      : recording_(recording),
        order_(recording.header().order),
        sorts_(options.order == Order::kTime && can_sort(recording)),
        wants_samples_(options.samples),
        id_places_{FieldPlace::of_id(recording.events()[0].attr, false),
                   FieldPlace::of_id(recording.events()[0].attr, true)},
        stream_(recording),
        queue_(recording) {
    for (const Event& event : recording.events())
      events_.push_back(
          {&event, {FieldPlace::of_time(event.attr, false), FieldPlace::of_time(event.attr, true)}});
  }

  [[gnu::flatten]] const Record* next() {
    RawRecord raw;
    while (true) {
      if (const RoundQueue::Entry* entry = queue_.pop()) {
        if (deliver(*entry)) return &record_;
      } else if (at_end_) {
        return nullptr;
      } else if (!stream_.next(raw)) {
        at_end_ = true;
        queue_.end_last_round();
      } else if (admit(raw)) {
        return &record_;
      }
    }
  }

 private:
  struct Places {
    FieldPlace in_other, in_sample;

    uint64_t peek(const Words& words, bool is_sample) const {
      return (is_sample ? in_sample : in_other).peek(words);
    }
  };
  struct KnownEvent {
    const Event* event;
    Places time;
  };
  struct RecentId {
    uint64_t id = 0;
    const KnownEvent* known = nullptr;
  };

  // Queues a record that has a time, and delivers any other. True if record_ is ready.
  bool admit(const RawRecord& raw) {
    if (raw.type == RecordType::kFinishedRound) queue_.end_round();
    if (!is_from_kernel(raw.type)) return deliver(raw, nullptr);

    const bool is_sample = raw.type == RecordType::kSample;
    ByteReader body(raw.bytes.subspan(kRecordHeaderSize), "a record", order_);
    const Words words(body, body.remaining() / 8);
    const KnownEvent* const owner = event_of(words, is_sample);
    if (owner == nullptr) return reject(raw.file, raw.offset, "it belongs to no event");

    const bool is_known = is_sample || !name_of(raw.type).empty();
    const uint64_t time = sorts_ && is_known ? owner->time.peek(words, is_sample) : 0;
    if (time == 0 || time == kNoTime) return deliver(raw, owner->event);
    queue_.push(time, raw, *owner->event, wants_samples_ || !is_sample);
    if (raw.was_compressed && queue_.is_full()) {
      note("{} has a round of more than {} decompressed bytes: some records may be out of order",
           recording_.path(), kMaxDecompressedRound);
      queue_.end_round();
    }
    return false;
  }

  // The records that perf makes up have the id 0. Side band is worth having whatever its id.
  const KnownEvent* event_of(const Words& words, bool is_sample) {
    const KnownEvent* const first = events_.data();
    const uint64_t id = events_.size() == 1 ? 0 : id_places_.peek(words, is_sample);
    if (id == 0) return first;
    RecentId& recent = recent_ids_[id % recent_ids_.size()];
    if (recent.id != id) {
      const Event* const event = recording_.events().find(id);
      recent = {id, event != nullptr ? &events_[event->index] : nullptr};
    }
    return recent.known != nullptr || is_sample ? recent.known : first;
  }

  bool deliver(const RoundQueue::Entry& entry) {
    if (!entry.is_kept()) return pass_over();
    RawRecord raw;
    if (!queue_.fetch(entry, raw)) return reject(raw.file, raw.offset, "the file shrank while it was read");
    return deliver(raw, events_[entry.event].event);
  }

  bool deliver(const RawRecord& raw, const Event* event) {
    if (raw.type == RecordType::kSample && !wants_samples_) return pass_over();
    raw.copy_to(record_);
    record_.event = event;
    record_.ordinal = ordinal_;
    try {
      read_body(record_, order_);
    } catch (const Error& error) {
      return reject(raw.file, raw.offset, error.what());
    }
    ordinal_++;
    return true;
  }

  bool pass_over() {
    ordinal_++;
    return false;
  }

  [[gnu::noinline]] bool reject(uint32_t file, uint64_t offset, std::string_view reason) {
    if (recording_.is_whole()) {
      recording_.report_damage(fmt::format("{} is damaged at offset {}: a record is left out, since {}",
                                           recording_.files()[file].file.path(), offset, reason));
    }
    return pass_over();
  }

  const Recording& recording_;
  std::endian order_;
  bool sorts_;
  bool wants_samples_;

  Places id_places_;
  std::vector<KnownEvent> events_;
  std::array<RecentId, 256> recent_ids_{};
  InterleavedStream stream_;
  bool at_end_ = false;
  RoundQueue queue_;
  uint64_t ordinal_ = 0;
  Record record_;
};

Cursor::Cursor(const Recording& recording, CursorOptions options)
    : pass_(std::make_unique<Pass>(recording, options)) {}
Cursor::Cursor(Cursor&& other) noexcept = default;
Cursor& Cursor::operator=(Cursor&& other) noexcept = default;
Cursor::~Cursor() = default;

const Record* Cursor::next() { return pass_->next(); }

}  // namespace ptscript::recording
