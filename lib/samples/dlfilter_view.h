#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "samples/dlfilter_abi.h"
#include "samples/selection.h"
#include "samples/session.h"

namespace ptscript::samples {

// A sample as a dlfilter sees it, and the answers to what the filter may ask about it. What they point to
// lasts until the next sample, or longer.
class SampleView {
 public:
  SampleView(const Session& session, const trace::Config* trace, const Selection& selection, bool kernel_path)
      : trace_(trace),
        selection_(selection),
        kernel_start_(session.machine().kernel_start()),
        kernel_path_(kernel_path) {}

  const abi::Sample& show(const Sample& sample);

  const abi::Location* ip();
  const abi::Location* addr();
  abi::Location locate(uint64_t address);
  Bytes instruction();
  const char* source_line(uint32_t& line);
  abi::Attr* attr();
  // The number of bytes, or -1 if nothing is mapped there.
  int32_t read_code(uint64_t address, std::span<uint8_t> into) const;

 private:
  struct FileFacts {
    std::string name;
    binary::BuildId build_id;
    bool is_64_bit;
  };

  void show_recorded(const recording::Record& record);
  void show_payload(const trace::Event& event);
  void show_branches();
  const FileFacts& facts_of(const binary::Image& image);
  void locate(abi::Location& location, const code::Site& site, uint64_t address);

  const trace::Config* trace_;
  const Selection& selection_;
  uint64_t kernel_start_;
  bool kernel_path_;

  const Sample* sample_ = nullptr;
  abi::Sample shown_;
  abi::Location ip_;
  abi::Location addr_;
  abi::Attr attr_{};
  std::string comm_;
  const char* comm_source_ = nullptr;  // the machine's own text of it
  std::vector<uint64_t> payload_;
  std::vector<uint64_t> callchain_;
  std::vector<abi::Branch> branches_;
  // Filters keep the pointers to these texts.
  std::unordered_map<const binary::Image*, FileFacts> files_;
  std::unordered_map<std::string_view, std::string> source_files_;
  std::pair<const binary::Image*, const FileFacts*> last_file_;
};

}  // namespace ptscript::samples
