#include "binary/member_access.h"

#include <bpf/btf.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/messages.h"

namespace ptscript::binary {
namespace {

constexpr unsigned kMostNested = 32;

uint32_t take_index(std::string_view& indexes) {
  const std::string_view digits = indexes.substr(0, indexes.find(':'));
  uint32_t index = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  if (error != std::errc() || end != digits.data() + digits.size()) fail("an access string is damaged");
  indexes.remove_prefix(std::min(indexes.size(), digits.size() + 1));
  return index;
}

// A program may declare one struct in several flavours, as "task_struct___old".
std::string_view essential_name(const Btf& types, const btf_type& type) {
  const std::string_view name = types.string_at(type.name_off);
  for (size_t at = name.size() - std::min<size_t>(name.size(), 4); at > 0; at--) {
    if (name.substr(at, 3) == "___" && name[at - 1] != '_' && name[at + 3] != '_') return name.substr(0, at);
  }
  return name;
}

// Older BTF keeps a bit field's place in an integer type of its own.
void enter_member(const Btf& types, const btf_type& parent, uint32_t index, MemberPlace& place) {
  place.bit_offset += btf_member_bit_offset(&parent, index);
  place.bit_count = btf_member_bitfield_size(&parent, index);
  const btf_type& member = types.underlying(btf_members(&parent)[index].type);
  if (btf_kflag(&parent) || !btf_is_int(&member) || btf_int_bits(&member) == 8 * member.size) return;
  place.bit_offset += btf_int_offset(&member);
  place.bit_count = btf_int_bits(&member);
}

struct Member {
  uint32_t type;
  bool is_last;  // of its own struct or union
};

// Looks inside anonymous members too.
std::optional<Member> find_member(const Btf& types, const btf_type& parent, std::string_view name,
                                  MemberPlace& place, std::set<const btf_type*>& seen, unsigned depth = 0) {
  if (!btf_is_composite(&parent) || depth == kMostNested || !seen.insert(&parent).second) return std::nullopt;
  for (uint32_t index = 0; index < btf_vlen(&parent); index++) {
    const btf_member& member = btf_members(&parent)[index];
    const std::string_view own = types.string_at(member.name_off);
    if (!own.empty() && own != name) continue;
    MemberPlace inner = place;
    enter_member(types, parent, index, inner);
    const std::optional<Member> found =
        own.empty() ? find_member(types, types.underlying(member.type), name, inner, seen, depth + 1)
                    : Member{member.type, index + 1 == btf_vlen(&parent)};
    if (!found) continue;
    place = inner;
    return found;
  }
  return std::nullopt;
}

// The loader's test of whether a member of the same name is the same member. Sizes do not count.
bool are_alike(const Btf& types, uint32_t id, const Btf& others, uint32_t other_id) {
  for (unsigned depth = 0; depth < kMostNested; depth++) {
    const btf_type& one = types.underlying(id);
    const btf_type& other = others.underlying(other_id);
    if (btf_is_composite(&one)) return btf_is_composite(&other);
    if (btf_is_any_enum(&one)) {
      const std::string_view name = essential_name(types, one), other_name = essential_name(others, other);
      return btf_is_any_enum(&other) && (name.empty() || other_name.empty() || name == other_name);
    }
    if (!btf_is_array(&one) || !btf_is_array(&other)) return btf_kind(&one) == btf_kind(&other);
    id = btf_array(&one)->type;
    other_id = btf_array(&other)->type;
  }
  return false;
}

}  // namespace

MemberAccess::MemberAccess(const Btf& types, uint32_t type, std::string_view indexes)
    : types_(&types), root_(type), root_index_(take_index(indexes)), name_(printable(types.name_of(type))) {
  if (name_.empty()) name_ = "(anonymous)";
  if (root_index_ != 0) name_ += fmt::format("[{}]", root_index_);
  compiled_.bit_offset = 8 * types.size_of(type) * root_index_;
  while (!indexes.empty()) {
    const uint32_t index = take_index(indexes);
    const btf_type& parent = types.underlying(type);
    if (btf_is_array(&parent)) {
      type = btf_array(&parent)->type;
      compiled_.bit_offset += 8 * types.size_of(type) * index;
      steps_.push_back({{}, index, type});
      name_ += fmt::format("[{}]", index);
    } else if (btf_is_composite(&parent) && index < btf_vlen(&parent)) {
      enter_member(types, parent, index, compiled_);
      type = btf_members(&parent)[index].type;
      const std::string_view member = types.string_at(btf_members(&parent)[index].name_off);
      if (member.empty()) continue;
      steps_.push_back({member, 0, type});
      name_ += "." + printable(member);
    } else {
      fail("an access string does not fit {}", name_);
    }
  }
}

std::vector<MemberPlace> MemberAccess::places_in(const Btf& other) const {
  std::vector<MemberPlace> places;
  add_places(other, places);
  return places;
}

std::vector<MemberPlace> MemberAccess::places_in(const KernelTypes& types) const {
  std::vector<MemberPlace> places;
  if (add_places(types.kernel(), places)) return places;
  for (const Btf& module : types.modules()) add_places(module, places);
  return places;
}

bool MemberAccess::add_places(const Btf& other, std::vector<MemberPlace>& places) const {
  const btf_type& root = types_->type(root_);
  const std::string_view name = essential_name(*types_, root);
  bool has_name = false;
  for (uint32_t id = other.first(); id < other.count() && !name.empty(); id++) {
    const btf_type& candidate = other.type(id);
    if (btf_kind(&candidate) != btf_kind(&root) || !other.string_at(candidate.name_off).starts_with(name) ||
        essential_name(other, candidate) != name) {
      continue;
    }
    has_name = true;
    const std::optional<MemberPlace> place = place_in(other, id);
    if (place && !std::ranges::contains(places, *place)) places.push_back(*place);
  }
  return has_name;
}

std::optional<MemberPlace> MemberAccess::place_in(const Btf& other, uint32_t root) const {
  MemberPlace place{root_index_ != 0 ? 8 * other.size_of(root) * root_index_ : 0};
  Member at{root, false};
  for (const Step& step : steps_) {
    const btf_type& parent = other.underlying(at.type);
    if (step.member.empty()) {
      if (!btf_is_array(&parent)) return std::nullopt;
      const struct btf_array& array = *btf_array(&parent);
      const bool is_flexible = array.nelems == 0 && at.is_last;
      if (!is_flexible && step.index >= array.nelems) return std::nullopt;
      at = {array.type, false};
      place.bit_offset += 8 * other.size_of(at.type) * step.index;
      continue;
    }
    std::set<const btf_type*> seen;
    const std::optional<Member> member = find_member(other, parent, step.member, place, seen);
    if (!member || !are_alike(*types_, step.type, other, member->type)) return std::nullopt;
    at = *member;
  }
  return place;
}

}  // namespace ptscript::binary
