#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "binary/bpf_object.h"
#include "code/block.h"
#include "samples/session.h"

namespace ptscript::samples {

struct BpfOptions {
  std::vector<std::string> objects;  // --bpf-object
  std::string btf;                   // --btf
};

// A CO-RE member access in a recorded BPF program. Its text is printable.
struct Access {
  std::string function;  // as the kernel names it: "bpf_prog_TAG_NAME"
  std::string file;
  uint32_t line = 0;
  std::string name;  // "sk_buff.dev"
  binary::MemberPlace compiled;
  // Its places in the traced kernel: none if that lacks it. Nothing if the kernel's BTF is not to be had.
  std::optional<std::vector<binary::MemberPlace>> traced;

  // "sk_buff.dev (compiled +16, kernel +24)"
  std::string text() const;
};

// The member accesses of the recorded BPF programs, from the objects that they were loaded from.
class Accesses {
 public:
  // Throws an Error if a file cannot be read, or an object does not match a recorded program.
  Accesses(const Session& session, const BpfOptions& options);

  // Function by function, in the order of the code. A line has each access once.
  const std::vector<Access>& all() const { return all_; }
  // Those of the source line that `site` is of, as text with commas between. Empty if there are none.
  std::string_view at(const code::Site& site) const;

 private:
  void add_object(const std::string& path, const recording::Features& features,
                  const std::optional<binary::KernelTypes>& kernel);
  void add(const std::string& function, const binary::BpfObject::Access& access,
           const std::optional<binary::KernelTypes>& kernel);

  std::vector<Access> all_;
  // By function, line number and the line's text. An object that was built elsewhere names its files
  // differently.
  std::map<std::tuple<std::string, uint32_t, std::string>, std::string> by_line_;
};

}  // namespace ptscript::samples
