#include "samples/recorded.h"

#include "code/graph.h"

namespace ptscript::samples {
namespace {

void place(code::Site& site, const machine::Region* region, uint64_t address) {
  if (region == nullptr) return;
  site.image = region->image;
  site.offset = address - region->bias;
}

}  // namespace

const machine::Region* region_of(const machine::ThreadView& thread, uint64_t address,
                                 recording::CpuMode mode) {
  if (mode == recording::CpuMode::kKernel) return thread.kernel.find(address);
  return mode == recording::CpuMode::kUser ? thread.user.find(address) : nullptr;
}

void RecordedSamples::add(const recording::Record& record, Sequencer& sequencer) {
  const auto& body = *record.as<recording::Sample>();
  trace::Context context{0, record.id.cpu,
                         machine_.view(record.id.pid, record.id.tid, machine::moment_after(record.ordinal))};
  context.thread.pid = record.id.pid;
  code::Instruction instruction;
  code::Site target;
  Sample sample{.source = &catalog_.of(*record.event),
                .context = &context,
                .time = record.id.time,
                .period = body.period,
                .ip = body.ip,
                .addr = body.addr,
                .site = &instruction.site,
                .target = &target,
                .record = &record};
  place(instruction.site, region_of(context.thread, body.ip, record.cpu_mode()), body.ip);
  if (sample.source->addr_is_code()) place(target, context.thread.find(body.addr), body.addr);
  if (wants_instructions_ && instruction.site.image != nullptr) {
    instruction.mode = code::native_mode(*instruction.site.image);
    const Bytes bytes(instruction.raw.data(), context.thread.read(body.ip, instruction.raw));
    instruction.size = code::decode(bytes, instruction.mode).value_or(code::Operation{}).size;
    if (instruction.size != 0) sample.instruction = &instruction;
  }
  sequencer.add_recorded(sample);
}

}  // namespace ptscript::samples
