// CO-RE lets one BPF object run on kernels whose structs are laid out differently. The compiler keeps each
// member access as a type and a string of indexes: "3:1:0" is element 3 of an array of that type, its member
// 1, and member or element 0 of that. The loader turns the indexes into names, finds those names in the
// kernel's type of the same name, and patches the offset in. This does as the loader does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/btf.h"

namespace ptscript::binary {

struct MemberPlace {
  uint64_t bit_offset = 0;
  uint32_t bit_count = 0;  // of a bit field

  bool operator==(const MemberPlace&) const = default;
};

// It refers to `types`, which must outlive it.
class MemberAccess {
 public:
  // Throws an Error if the indexes do not fit the type.
  MemberAccess(const Btf& types, uint32_t type, std::string_view indexes);

  // As in C: "sk_buff.dev", "s[3].b.c". It is printable.
  const std::string& name() const { return name_; }
  MemberPlace compiled() const { return compiled_; }
  // Each different place that it has among those types: none if they lack it, and several if several have the
  // name.
  std::vector<MemberPlace> places_in(const Btf& other) const;
  // The modules count only if the kernel itself has no type of the name.
  std::vector<MemberPlace> places_in(const KernelTypes& types) const;

 private:
  // A member by its name or, if that is empty, an element. Anonymous members have no step.
  struct Step {
    std::string_view member;
    uint32_t index = 0;
    uint32_t type = 0;
  };

  // Returns whether `other` has a type of the name.
  bool add_places(const Btf& other, std::vector<MemberPlace>& places) const;
  std::optional<MemberPlace> place_in(const Btf& other, uint32_t root) const;

  const Btf* types_;
  uint32_t root_;
  uint32_t root_index_ = 0;
  std::vector<Step> steps_;
  std::string name_;
  MemberPlace compiled_;
};

}  // namespace ptscript::binary
