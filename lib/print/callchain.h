#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/output.h"
#include "print/place_table.h"
#include "print/places.h"
#include "samples/callchains.h"

namespace ptscript::print {

// Prints call chains, and looks up each place once. One for each thread.
class CallchainPrinter {
 public:
  // Ends the line, and adds one for each frame and for each function that is inlined there.
  void append(TextBuffer& out, const samples::Sample& sample, const Layout& layout);
  // What follows the heading of a deferred chain that is not merged into its samples.
  void append_deferred(std::string& out, const recording::DeferredCallchain& deferred,
                       const machine::ThreadView& thread, const Layout& layout);

 private:
  struct Text {
    std::string text;  // after the address, and before the end of the line
    bool ends_chain = false;
    const Text* outer = nullptr;  // of the function that this one is inlined into
  };

  samples::Callchains& chains(const Layout& layout);
  void append_frames(TextBuffer& out, std::span<const samples::Frame> frames, const Layout& layout,
                     std::optional<uint64_t> cookie);
  const Text* make_texts(const Place& place, const Layout& layout);

  std::optional<samples::Callchains> chains_;
  std::deque<Text> texts_;
  PlaceTable<Text> known_;
  TextBuffer deferred_;
};

}  // namespace ptscript::print
