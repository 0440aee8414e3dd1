// libtraceevent interprets a tracepoint's whole printf format for every sample, which is slow, and it serves
// one thread at a time. So a format is cut into pieces, one for each conversion. A piece that prints a field
// as a plain number needs no library. Any other becomes a small event of its own for the library to print,
// and since it depends on few fields, its text for their values is nearly always known from an earlier
// sample.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "recording/trace_events.h"

namespace ptscript::print {

struct TraceField {
  uint32_t offset = 0;
  uint32_t size = 0;
  enum : uint8_t { kFixed, kAbsolute, kRelative } kind = kFixed;  // or it holds the place of its data
};

// A conversion such as "%08lx".
struct NumberFormat {
  static constexpr size_t kLongest = 256;

  uint8_t bits = 32;
  uint8_t base = 10;
  uint8_t width = 0;
  bool is_signed = false, zeros = false, is_pointer = false;

  // Returns the end. It needs room for kLongest.
  char* put(char* to, uint64_t value) const;
};

struct TracePiece {
  std::string before;                  // constant text
  const tep_event* event = nullptr;    // that prints the rest, unless it is a number or there is no rest
  std::optional<NumberFormat> number;  // of the one field
  std::vector<TraceField> fields;      // all that the text depends on,
  bool needs_all = false;              // unless that is not known
};

// Parses a format whose "print fmt:" line is the given text, and whose fields are those of the event at hand.
using ParsePiece = std::function<tep_event*(const std::string& print_format)>;

// `text` is the format file that `event` was parsed from. Empty if it cannot be cut up.
std::vector<TracePiece> cut_into_pieces(const tep_event& event, std::string_view text,
                                        const ParsePiece& parse);

// The part of a format file that declares its fields.
std::string_view fields_in(std::string_view text);

}  // namespace ptscript::print
