#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "print/places.h"
#include "samples/callchains.h"

namespace ptscript::print {

// Prints call chains, and looks up each place once. One for each thread.
class CallchainPrinter {
 public:
  // A line for each frame, and for each function that is inlined there.
  void append(const Line& line);
  // What follows the heading of a deferred chain that is not merged into its samples.
  void append_deferred(std::string& out, const recording::DeferredCallchain& deferred,
                       const machine::ThreadView& thread, const Layout& layout);

 private:
  struct Text {
    std::string text;  // after the address, and before the end of the line
    bool ends_chain;
  };
  struct Key {
    const binary::Image* image;
    uint64_t offset;
    const Layout* layout;
    bool operator==(const Key&) const = default;
    size_t operator()(const Key& key) const noexcept {
      return key.offset + std::bit_cast<uintptr_t>(key.image);
    }
  };

  samples::Callchains& chains(const Layout& layout);
  void append_frames(std::string& out, std::span<const samples::Frame> frames, const Layout& layout,
                     std::optional<uint64_t> cookie);
  static std::vector<Text> texts_at(const Place& place, const Layout& layout);

  std::optional<samples::Callchains> chains_;
  std::unordered_map<Key, std::vector<Text>, Key> known_;
};

}  // namespace ptscript::print
