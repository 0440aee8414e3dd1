#include "libipt_walk.h"

#include <intel-pt.h>

#include <memory>
#include <sstream>

#include "base/error.h"
#include "host.h"

namespace ptscript::sim {
namespace {

int check(int status) {
  if (status < 0 && status != -pte_eos) fail("libipt: {}", pt_errstr(pt_errcode(status)));
  return status;
}

class BareTrace {
 public:
  explicit BareTrace(const std::string& path) : bytes_(read_file(path)) {
    std::istringstream maps(read_file(path + ".maps"));
    for (Mapping m; maps >> m.start >> m.size >> m.offset && std::getline(maps >> std::ws, m.path);) {
      const int section = check(pt_iscache_add_file(cache_.get(), m.path.c_str(), m.offset, m.size, m.start));
      check(pt_image_add_cached(image_.get(), cache_.get(), section, nullptr));
    }
  }

  pt_image* image() const { return image_.get(); }
  pt_config config() {
    auto* const begin = reinterpret_cast<uint8_t*>(bytes_.data());
    return {.size = sizeof(pt_config), .begin = begin, .end = begin + bytes_.size()};
  }

 private:
  std::string bytes_;
  std::shared_ptr<pt_image_section_cache> cache_{pt_iscache_alloc(nullptr), pt_iscache_free};
  std::shared_ptr<pt_image> image_{pt_image_alloc(nullptr), pt_image_free};
};

// Both decoders are driven alike: take the pending events, then the next item.
template <class Decoder, class Item, class Use>
void drive(Decoder* decoder, int status, int (*next_event)(Decoder*, pt_event*, size_t),
           int (*next_item)(Decoder*, Item*, size_t), const Use& use) {
  while (check(status) >= 0) {
    if ((status & pts_event_pending) != 0) {
      pt_event event;
      status = next_event(decoder, &event, sizeof event);
    } else {
      Item item{};
      status = next_item(decoder, &item, sizeof item);
      use(item);
    }
  }
}

}  // namespace

void save_bare_trace(const std::string& path, std::string_view trace, const std::vector<Mapping>& mappings) {
  std::string maps;
  for (const Mapping& m : mappings) maps += fmt::format("{} {} {} {}\n", m.start, m.size, m.offset, m.path);
  write_file(path, trace);
  write_file(path + ".maps", maps);
}

void print_instructions(const std::string& path) {
  BareTrace trace(path);
  const pt_config config = trace.config();
  const std::shared_ptr<pt_insn_decoder> decoder(pt_insn_alloc_decoder(&config), pt_insn_free_decoder);
  check(pt_insn_set_image(decoder.get(), trace.image()));
  drive(decoder.get(), pt_insn_sync_forward(decoder.get()), pt_insn_event, pt_insn_next,
        [](const pt_insn& insn) {
          if (insn.iclass != ptic_error) fmt::print("{:x}\n", insn.ip);
        });
}

void count_instructions(const std::string& path) {
  BareTrace trace(path);
  const pt_config config = trace.config();
  const std::shared_ptr<pt_block_decoder> decoder(pt_blk_alloc_decoder(&config), pt_blk_free_decoder);
  check(pt_blk_set_image(decoder.get(), trace.image()));
  uint64_t count = 0;
  drive(decoder.get(), pt_blk_sync_forward(decoder.get()), pt_blk_event, pt_blk_next,
        [&](const pt_block& block) { count += block.ninsn; });
  fmt::print("{}\n", count);
}

}  // namespace ptscript::sim
