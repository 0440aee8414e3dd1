#include "capture.h"

#include <fstream>

#include "base/error.h"

namespace ptscript::sim {
namespace {

// Describes the file once for both directions: `move` writes or reads so many bytes at an address.
template <class Move>
void transfer(Capture& capture, const Move& move) {
  const auto value = [&](auto& item) { move(reinterpret_cast<char*>(&item), sizeof item); };
  const auto length = [&](auto& items) {
    uint64_t count = items.size();
    value(count);
    items.resize(count);
  };
  const auto array = [&](auto& items) {
    length(items);
    move(reinterpret_cast<char*>(items.data()), items.size() * sizeof items[0]);
  };
  value(capture.bits);
  length(capture.regions);
  for (auto& [mapping, movable] : capture.regions) {
    value(mapping.start);
    value(mapping.size);
    value(mapping.offset);
    array(mapping.path);
    array(mapping.build_id);
    value(movable);
  }
  array(capture.blocks);
  length(capture.threads);
  for (Capture::Thread& thread : capture.threads) {
    value(thread.tid);
    array(thread.steps);
    array(thread.slots);
    array(thread.spawns);
  }
}

}  // namespace

void Capture::save(const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  transfer(*this, [&](const char* data, size_t size) { file.write(data, std::streamsize(size)); });
  if (!file.flush()) fail("cannot write {}", path);
}

void Capture::load(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  transfer(*this, [&](char* data, size_t size) {
    if (!file.read(data, std::streamsize(size))) fail("cannot read {}", path);
  });
}

}  // namespace ptscript::sim
