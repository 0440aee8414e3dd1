#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/output.h"
#include "print/fields.h"
#include "print/trace_format.h"
#include "samples/session.h"

namespace ptscript::print {

// The `trace` field. See trace_format.h for the method. All workers share one.
class TracepointPrinter {
 public:
  explicit TracepointPrinter(const samples::Session& session);

  // Each sample must come here first, in order and on one thread. A plugin may remember earlier samples, so
  // if one prints this sample, that happens now. The text is returned, and lasts until the next call.
  std::string_view prepare(const samples::Sample& sample);
  // For any worker.
  void append(std::string& out, const samples::Sample& sample);

 private:
  struct Format {
    const tep_event* event = nullptr;  // null if there is no usable one
    std::vector<TracePiece> pieces;
    bool in_order = false;
  };
  // Most pieces depend on a word or two, such as some flags or the name of a thread.
  struct ShortKey {
    const TracePiece* piece = nullptr;  // null if its values do not fit
    std::array<uint64_t, 2> words{};

    bool operator==(const ShortKey&) const = default;
  };
  struct Recent {
    ShortKey key;
    std::string_view text;
  };
  // The texts that one worker has had from the library, by piece and the values of its fields.
  struct alignas(64) Memory {
    TextBuffer line;
    std::string key;
    std::unordered_map<std::string, std::string> texts;
    std::array<Recent, 1024> recent;  // of those
  };

  uint16_t id_of(Bytes raw) const { return ByteReader(raw, "a tracepoint", data_.order).u16(); }
  Format compile(uint16_t id);
  std::string_view text_of(const TracePiece& piece, Bytes raw, bool is_last, Memory& memory);
  ShortKey short_key(const TracePiece& piece, Bytes raw) const;
  void add_values(std::string& key, const TracePiece& piece, Bytes raw) const;
  std::string ask_library(const tep_event& event, Bytes raw, int32_t cpu, bool is_last);
  static char* name_function(void* self, unsigned long long* address, char** module);

  const samples::Session& session_;
  const recording::TracingData& data_;
  std::vector<std::unique_ptr<const Format>> formats_;  // by id
  std::vector<Memory> memories_;                        // by worker
  std::string prepared_;

  std::mutex library_mutex_;  // for all below
  recording::TraceEvents library_;
  uint16_t spare_id_ = UINT16_MAX;
  std::unordered_map<const binary::Symbol*, std::string> function_names_;
};

void write_trace(const Line& line);

}  // namespace ptscript::print
