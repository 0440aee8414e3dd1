#include "samples/accesses.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/messages.h"
#include "binary/host.h"

namespace ptscript::samples {
namespace {

using binary::BpfObject;
using binary::Btf;
using binary::KernelTypes;
using recording::BpfProgram;

constexpr std::string_view kRunningBtf = "/sys/kernel/btf";

bool runs_recorded_kernel(const Session& session) {
  for (const binary::Image* image : session.library().images()) {
    if (image->kind() != binary::ImageKind::kernel) continue;
    if (const binary::BuildId id = image->provenance().wanted; !id.empty())
      return id.names(binary::running_kernel_id());
  }
  const recording::Features& features = session.recording().features();
  return binary::runs_recorded_release(
      {.hostname = features.hostname, .kernel_release = features.os_release});
}

std::optional<KernelTypes> kernel_types(const Session& session, const std::string& path) {
  if (!path.empty()) return KernelTypes(path);
  try {
    if (!runs_recorded_kernel(session)) fail("the running kernel is not the recorded one");
    return KernelTypes(std::string(kRunningBtf));
  } catch (const Error& error) {
    note("offsets in the kernel are unknown: {}; give its BTF with --btf", error.what());
    return std::nullopt;
  }
}

// The tag cannot tell, since it is a hash of the code after relocation. But the kernel keeps the object's
// BTF, with the text of each line and each access string, and all the lines that the verifier did not find
// dead. Returns what differs; nothing if they match.
std::string difference(const BpfObject::Function& own, const BpfProgram& program,
                       const BpfProgram::Function& recorded, const Btf& types) {
  const std::unordered_set<std::string_view> strings = types.strings();
  std::set<std::tuple<uint32_t, uint32_t, std::string_view>> lines;
  for (const BpfObject::Line& line : own.lines) {
    lines.emplace(line.number, line.column, line.text);
    if (!strings.contains(line.text)) return fmt::format("line {} differs", line.number);
  }
  for (const BpfProgram::Line& line : program.lines) {
    if (line.address - recorded.address < recorded.size &&
        !lines.contains({line.line, line.column, types.string_at(line.text_offset)})) {
      return fmt::format("line {} differs", line.line);
    }
  }
  for (const BpfObject::Access& access : own.accesses) {
    if (!strings.contains(access.indexes) ||
        !std::ranges::contains(access.member.places_in(types), access.member.compiled()))
      return fmt::format("the access to {} differs", access.member.name());
  }
  return {};
}

std::string spelled(binary::MemberPlace place) {
  const std::string bytes = fmt::format("+{}", place.bit_offset / 8);
  const uint64_t first = place.bit_offset % 8;
  if (place.bit_count <= 1) return place.bit_count == 0 ? bytes : fmt::format("{} bit {}", bytes, first);
  return fmt::format("{} bits {}-{}", bytes, first, first + place.bit_count - 1);
}

}  // namespace

std::string Access::text() const {
  std::string kernel;
  for (const binary::MemberPlace place : traced.value_or(std::vector<binary::MemberPlace>()))
    kernel += (kernel.empty() ? "" : " or ") + spelled(place);
  if (kernel.empty()) kernel = traced ? "lacks it" : "unknown";
  return fmt::format("{} (compiled {}, kernel {})", name, spelled(compiled), kernel);
}

Accesses::Accesses(const Session& session, const BpfOptions& options) {
  if (options.objects.empty()) {
    if (!options.btf.empty()) fail("--btf is of no use without --bpf-object");
    return;
  }
  const std::optional<KernelTypes> kernel = kernel_types(session, options.btf);
  for (const std::string& path : options.objects) add_object(path, session.recording().features(), kernel);
}

void Accesses::add_object(const std::string& path, const recording::Features& features,
                          const std::optional<KernelTypes>& kernel) {
  const BpfObject object(path);
  std::string problem = "the recording has none of its functions, with their BTF";
  bool matched = false;
  for (const auto& [id, program] : features.bpf_programs) {
    const Bytes btf = features.btf_of(program);
    if (btf.empty()) continue;
    const Btf types(btf, "a recorded BPF program");
    // A program matches if all its functions that the object has do.
    std::vector<std::pair<size_t, const BpfObject::Function*>> pairs;
    for (size_t index = 0; index < program.functions.size(); index++) {
      const std::string_view name = types.name_of(program.functions[index].type_id);
      const auto own = std::ranges::find(object.functions(), name, &BpfObject::Function::name);
      if (own == object.functions().end()) continue;
      pairs.emplace_back(index, &*own);
      if (const std::string what = difference(*own, program, program.functions[index], types);
          !what.empty()) {
        problem = fmt::format("in {}, {}", printable(name), what);
        pairs.clear();
        break;
      }
    }
    matched |= !pairs.empty();
    const std::vector<std::string> names = recording::function_names(program, btf);
    for (const auto& [index, own] : pairs) {
      const std::string name = printable(names[index]);
      // The kernel announces the main function under the tag of the whole program.
      const std::string alias =
          fmt::format("bpf_prog_{:02x}_{}", fmt::join(program.tag, ""), printable(own->name));
      for (const BpfObject::Access& access : own->accesses) {
        add(name, access, kernel);
        const std::string text(access.line.text);
        if (index == 0)
          by_line_[{alias, access.line.number, text}] = by_line_[{name, access.line.number, text}];
      }
    }
  }
  if (!matched) fail("{} does not match the recorded BPF programs: {}", path, problem);
}

void Accesses::add(const std::string& function, const BpfObject::Access& access,
                   const std::optional<KernelTypes>& kernel) {
  Access made{function, printable(access.line.file), access.line.number, access.member.name(),
              access.member.compiled()};
  if (kernel) made.traced = access.member.places_in(*kernel);
  std::string& line = by_line_[{function, made.line, std::string(access.line.text)}];
  const std::string text = " " + made.text();
  if (line.contains(text)) return;
  line += (line.empty() ? "" : ",") + text;
  all_.push_back(std::move(made));
}

std::string_view Accesses::at(const code::Site& site) const {
  if (site.image == nullptr || site.image->kind() != binary::ImageKind::range) return {};
  const std::optional<binary::SourceLine> line = site.image->line_at(site.offset);
  const auto found =
      line ? by_line_.find({site.image->name(), line->line, std::string(line->text)}) : by_line_.end();
  return found != by_line_.end() ? std::string_view(found->second).substr(1) : std::string_view();
}

}  // namespace ptscript::samples
