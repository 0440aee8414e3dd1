#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/byte_reader.h"

struct btf;
struct btf_type;

namespace ptscript::binary {

// The types and strings of a BPF object or of a kernel, as libbpf reads them.
class Btf {
 public:
  // Each throws an Error if it is no BTF. The file may be raw, as in /sys/kernel/btf, or ELF.
  Btf(Bytes bytes, std::string_view what);
  explicit Btf(const std::string& path);

  const btf* handle() const { return types_.get(); }
  // Ids are below this.
  uint32_t count() const;
  // Each of these throws an Error if there is no such type.
  const btf_type& type(uint32_t id) const;
  std::string_view name_of(uint32_t id) const;
  // Without its qualifiers and typedefs.
  const btf_type& underlying(uint32_t id) const;
  uint64_t size_of(uint32_t id) const;

  // Empty if there is none. It is not yet `printable`.
  std::string_view string_at(uint32_t offset) const;
  bool has_string(std::string_view text) const;

 private:
  std::shared_ptr<btf> types_;
};

}  // namespace ptscript::binary
