// What the targets share. README.md describes their inputs.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/byte_reader.h"
#include "commands.h"

namespace ptscript::fuzz {

// The fuzzer's bytes, taken from the left. What has run out is empty, or zero.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  // One byte chooses.
  template <class Choices>
  const auto& one_of(const Choices& choices) {
    const std::string_view byte = take(1);
    return choices[byte.empty() ? 0 : static_cast<uint8_t>(byte[0]) % choices.size()];
  }
  // Up to the next "<cut>".
  std::string_view part();
  std::string_view rest() { return take(rest_.size()); }

 private:
  std::string_view take(size_t size);

  std::string_view rest_;
};

// Makes the folder, and catches standard output.
void set_up();
// Of this process alone.
const std::string& folder();
// Writes a file there, and returns its path.
std::string put(std::string_view name, std::string_view bytes);

// Aborts if a promise of ours is broken, which makes the input a finding.
void require(bool holds, const char* promise);

struct Outcome {
  int status;
  std::string output;  // a write past its first megabyte fails, as on a full disk
};
// Runs a command line of ptscript in this process, on one thread. `words` has spaces between them.
Outcome run(std::string_view words, const cmd::Arguments& more);

}  // namespace ptscript::fuzz
