#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/byte_reader.h"

struct btf;
struct btf_type;

namespace ptscript::binary {

// The types and strings of a BPF object or of a kernel, as libbpf reads them.
class Btf {
 public:
  // Each throws an Error if it is no BTF. The file may be raw, as in /sys/kernel/btf, or ELF.
  Btf(Bytes bytes, std::string_view what);
  // A module's types go on from the kernel's, which are then the `base`, and must outlive them.
  explicit Btf(const std::string& path, const Btf* base = nullptr);

  const btf* handle() const { return types_.get(); }
  // The ids of its own types are from first() up to count().
  uint32_t first() const;
  uint32_t count() const;
  // Each of these throws an Error if there is no such type.
  const btf_type& type(uint32_t id) const;
  std::string_view name_of(uint32_t id) const;
  // Without its qualifiers and typedefs.
  const btf_type& underlying(uint32_t id) const;
  uint64_t size_of(uint32_t id) const;

  // Empty if there is none. It is not yet `printable`.
  std::string_view string_at(uint32_t offset) const;
  std::unordered_set<std::string_view> strings() const;

 private:
  std::shared_ptr<btf> types_;
};

// A kernel's types, and those of its modules.
class KernelTypes {
 public:
  // `path` is a file, or a folder laid out as /sys/kernel/btf. Throws an Error if the kernel's own cannot be
  // read.
  explicit KernelTypes(const std::string& path);

  const Btf& kernel() const { return kernel_; }
  const std::vector<Btf>& modules() const { return modules_; }

 private:
  Btf kernel_;
  std::vector<Btf> modules_;
};

}  // namespace ptscript::binary
