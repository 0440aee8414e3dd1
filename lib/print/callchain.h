#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "print/places.h"

namespace ptscript::print {

// Prints call chains, and looks up each place once. One for each thread.
class CallchainPrinter {
 public:
  // A line for each frame, and for each function that is inlined there.
  void append(const Line& line);

 private:
  struct Frame {
    std::string text;  // after the address
    bool ends_chain;
  };

  // Returns whether the chain goes on.
  bool append_address(const Line& line, uint64_t address, size_t& depth);
  static std::vector<Frame> frames_at(const Place& place, const Layout& layout);

  std::map<std::tuple<const binary::Image*, uint64_t, const Layout*>, std::vector<Frame>> known_;
};

}  // namespace ptscript::print
