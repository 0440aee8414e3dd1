// Snapshots are copies of a ring buffer, so one may begin with bytes that ended the one before. A PSB+
// with its timestamp tells where: the same PSB+ in both copies is the same place in the trace.
#include "trace/stream.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "trace/packet.h"

namespace ptscript::trace {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
// perf pads a buffer to a multiple of 8 bytes.
constexpr size_t kMaxPadding = 7;
// Far more than a PSB+ takes.
constexpr size_t kMaxPsbGroup = 256;
// How often each byte of a snapshot may be compared in the search for an overlap.
constexpr size_t kMaxComparisons = 64;

size_t next_psb(Bytes bytes, size_t from) {
  if (from >= bytes.size()) return kNowhere;
  const void* found = memmem(&bytes[from], bytes.size() - from, kPsbBytes.data(), kPsbBytes.size());
  return found != nullptr ? static_cast<const uint8_t*>(found) - bytes.data() : kNowhere;
}

// The TSC packet of the PSB+ that `bytes` begin with.
std::optional<uint64_t> psb_tsc(Bytes bytes) {
  bytes = bytes.first(std::min(bytes.size(), kMaxPsbGroup));
  for (PacketParser parser; !bytes.empty();) {
    const Packet packet = parser.parse(bytes);
    if (packet.kind == PacketKind::kTsc) return packet.payload;
    if (packet.kind == PacketKind::kBad || packet.kind == PacketKind::kPsbEnd) break;
    bytes = bytes.subspan(packet.size);
  }
  return std::nullopt;
}

struct Overlap {
  size_t skipped;  // at the start of the later snapshot
  bool continues;
};

// `later[start...]` repeats `earlier[from...]`. The new bytes begin where the padding of `earlier` does.
Overlap after_repeat(Bytes earlier, size_t from, Bytes later, size_t start) {
  const Bytes tail = earlier.subspan(from);
  size_t same = tail.size() - kMaxPadding;
  while (same < tail.size() && tail[same] == later[start + same]) same++;
  return {start + same, true};
}

Overlap find_overlap(Bytes earlier, Bytes later, bool has_tsc) {
  const size_t first = next_psb(later, 0);
  if (first == kNowhere) return {later.size(), false};
  if (has_tsc) {
    // The very last PSB+ may be cut off before its timestamp.
    size_t last = text_of(earlier).rfind(kPsbBytes);
    if (last != kNowhere && !psb_tsc(earlier.subspan(last)))
      last = text_of(earlier.first(last)).rfind(kPsbBytes);
    const std::optional<uint64_t> known = last != kNowhere ? psb_tsc(earlier.subspan(last)) : std::nullopt;
    if (!known) return {first, false};
    for (size_t at = first; at != kNowhere; at = next_psb(later, at + 1)) {
      const std::optional<uint64_t> tsc = psb_tsc(later.subspan(at));
      if (tsc == known && later.size() - at >= earlier.size() - last)
        return after_repeat(earlier, last, later, at);
      if (tsc && static_cast<int64_t>((*tsc - *known) << 8) > 0) return {at, false};
    }
    return {later.size(), false};
  }
  // Without time, the bytes alone tell. A trace that repeats itself all through would take quadratic time.
  size_t budget = kMaxComparisons * earlier.size();
  for (size_t at = next_psb(earlier, 0); at != kNowhere; at = next_psb(earlier, at + 1)) {
    if (earlier.size() - at > later.size() - first) continue;
    const Bytes tail = earlier.subspan(at, earlier.size() - at - kMaxPadding);
    const size_t same = std::ranges::mismatch(tail, later.subspan(first)).in1 - tail.begin();
    if (same == tail.size()) return after_repeat(earlier, at, later, first);
    if (same > budget) break;
    budget -= same;
  }
  return {first, false};
}

using Buffers = std::vector<const recording::AuxBuffer*>;

void append_snapshots(Stream& stream, const Buffers& buffers, const recording::Recording& recording,
                      const Config& config) {
  std::vector<uint8_t> earlier;
  for (const recording::AuxBuffer* buffer : buffers) {
    std::vector<uint8_t> later(buffer->size);
    later.resize(recording.read(*buffer, 0, later));
    const Overlap overlap =
        earlier.empty() ? Overlap{0, false} : find_overlap(earlier, later, config.has_tsc);
    if (overlap.skipped >= later.size()) continue;
    const bool no_time = buffer->reference == 0 || buffer->reference == recording::kNoTime;
    stream.append({.buffer = buffer,
                   .skipped = overlap.skipped,
                   .size = later.size() - overlap.skipped,
                   .reference = !buffer->sample ? buffer->reference
                                : no_time       ? 0
                                                : config.scale.to_tsc(buffer->reference),
                   .joint = overlap.continues ? Joint::kContinues : Joint::kStartsAnew});
    earlier = std::move(later);
  }
}

// A loss shows as a truncation that the kernel reported, or as a jump in the buffers' offsets.
void append_continuous(Stream& stream, const Buffers& buffers, const std::set<uint64_t>& losses) {
  const recording::AuxBuffer* previous = nullptr;
  for (const recording::AuxBuffer* buffer : buffers) {
    Joint joint = Joint::kStartsAnew;
    if (previous != nullptr) {
      const bool lost = buffer->offset > previous->offset + previous->size || losses.contains(buffer->offset);
      joint = lost ? Joint::kAfterLoss : Joint::kContinues;
    }
    uint64_t skipped = 0;
    const auto append_up_to = [&](uint64_t end) {
      stream.append({buffer, skipped, end - skipped, 0, buffer->reference, joint});
      skipped = end;
      joint = Joint::kAfterLoss;
    };
    for (auto loss = losses.upper_bound(buffer->offset);
         loss != losses.end() && *loss - buffer->offset + kMaxPadding < buffer->size; ++loss) {
      append_up_to(*loss - buffer->offset);
    }
    append_up_to(buffer->size);
    previous = buffer;
  }
}

}  // namespace

void Stream::append(Segment segment) {
  segment.position = size();
  segments_.push_back(segment);
}

size_t Stream::segment_at(uint64_t position) const {
  return std::ranges::partition_point(segments_, [&](const Segment& one) { return one.end() <= position; }) -
         segments_.begin();
}

size_t Stream::read(const Segment& segment, uint64_t position, std::span<uint8_t> into) const {
  into = into.first(std::min<uint64_t>(into.size(), segment.end() - position));
  return recording_->read(*segment.buffer, segment.skipped + (position - segment.position), into);
}

uint64_t Stream::find_psb(uint64_t position) const {
  std::array<uint8_t, 16384> bytes;
  for (size_t index = segment_at(position); index < segments_.size(); index++) {
    const Segment& segment = segments_[index];
    for (position = std::max(position, segment.position);;) {
      const size_t count = read(segment, position, bytes);
      if (const size_t at = next_psb({bytes.data(), count}, 0); at != kNowhere) return position + at;
      if (count < bytes.size()) break;
      position += count - (kPsbBytes.size() - 1);
    }
  }
  return size();
}

std::optional<uint64_t> Stream::time_of_psb(uint64_t position) const {
  const size_t index = segment_at(position);
  if (index == segments_.size()) return std::nullopt;
  std::array<uint8_t, kMaxPsbGroup> bytes;
  const std::optional<uint64_t> tsc = psb_tsc({bytes.data(), read(segments_[index], position, bytes)});
  return tsc ? std::optional(widen_tsc(*tsc, segments_[index].reference)) : std::nullopt;
}

std::optional<uint64_t> Stream::last_psb_before(uint64_t tsc, uint64_t position) const {
  // Time does not go back along a stream, so bisect. No PSB from `high` on is early enough.
  std::optional<uint64_t> best;
  for (uint64_t low = position, high = size(); low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    const uint64_t psb = find_psb(middle);
    if (psb < high && time_of_psb(psb).value_or(tsc) < tsc) {
      best = psb;
      low = psb + 1;
    } else {
      high = middle;
    }
  }
  return best;
}

std::vector<Stream> make_streams(const recording::Recording& recording, const Config& config,
                                 const machine::Machine& machine,
                                 const std::function<bool(int32_t)>& wants_cpu) {
  std::map<uint32_t, Buffers> queues;
  for (const recording::AuxBuffer& buffer : recording.aux_buffers()) {
    if (buffer.size != 0) queues[buffer.queue].push_back(&buffer);
  }
  std::map<int32_t, std::set<uint64_t>> losses;
  for (const machine::Truncation& truncation : machine.truncations()) {
    losses[config.per_cpu ? truncation.cpu : truncation.tid].insert(truncation.offset);
  }
  std::map<uint64_t, const recording::IdIndex::Entry*> rings;
  for (const recording::IdIndex::Entry& entry : recording.id_index()) rings.try_emplace(entry.index, &entry);
  std::vector<Stream> streams;
  for (const auto& [queue, buffers] : queues) {
    const recording::AuxBuffer& first = *buffers.front();
    // A sample says whose it is, which need not be whose its ring buffer is.
    const recording::IdIndex::Entry* ring = first.sample ? rings[queue] : nullptr;
    const int32_t cpu = ring != nullptr ? ring->cpu : first.cpu;
    if (wants_cpu && !wants_cpu(cpu)) continue;
    Stream& stream =
        streams.emplace_back(recording, streams.size(), cpu, ring != nullptr ? ring->tid : first.tid);
    if (config.snapshot || config.in_samples) {
      append_snapshots(stream, buffers, recording, config);
    } else {
      append_continuous(stream, buffers, losses[config.per_cpu ? first.cpu : first.tid]);
    }
  }
  return streams;
}

}  // namespace ptscript::trace
