#include "samples/dlfilter_view.h"

#include "samples/last_branches.h"
#include "samples/pebs_data_source.h"

namespace ptscript::samples {
namespace {

uint64_t halves(uint64_t low, uint64_t high) { return (low & UINT32_MAX) | high << 32; }

}  // namespace

const abi::Sample& SampleView::show(const Sample& sample) {
  sample_ = &sample;
  const Past& past = *sample.past;
  const bool in_kernel = (sample.ip != 0 ? sample.ip : sample.addr) >= kernel_start_;
  const auto mode = static_cast<uint8_t>(in_kernel ? recording::CpuMode::kKernel : recording::CpuMode::kUser);
  shown_ = {.ip = sample.ip,
            .pid = sample.context->thread.pid,
            .tid = sample.context->thread.tid,
            .time = sample.time,
            .addr = sample.addr,
            .id = sample.source->id,
            .stream_id = sample.source->id,
            .period = sample.period,
            .instructions = past.instructions,
            .cycles = past.cycles,
            .cpu = sample.context->cpu,
            .flags = sample.flags,
            .cpu_mode = mode,
            .addr_is_code =
                sample.source->attr.samples(recording::sample_type::kAddr) && sample.source->addr_is_code(),
            .callchain_size = past.callchain.size(),
            .callchain = past.callchain.empty() ? nullptr : past.callchain.data(),
            .event = sample.source->name.c_str()};
  if (sample.record != nullptr) {
    show_recorded(*sample.record);
  } else if (sample.event != nullptr && sample.source->attr.type == kSynthesizedType) {
    show_payload(*sample.event);
  }
  if (!past.last_branches.empty() || sample.source->attr.samples(recording::sample_type::kBranchStack))
    show_branches();
  return shown_;
}

void SampleView::show_recorded(const recording::Record& record) {
  const auto& body = *record.as<recording::Sample>();
  shown_.instruction_latency = body.instruction_latency;
  shown_.pipeline_cycles = body.weight3;
  shown_.id = record.id.id;
  shown_.stream_id = record.id.stream_id;
  shown_.weight = body.weight;
  shown_.transaction = body.transaction;
  shown_.data_src =
      record.event->attr.samples(recording::sample_type::kDataSrc) ? body.data_src : kNoDataSource;
  shown_.phys_addr = body.phys_addr;
  shown_.data_page_size = body.data_page_size;
  shown_.code_page_size = body.code_page_size;
  shown_.cgroup = body.cgroup;
  shown_.cpu_mode = static_cast<uint8_t>(record.cpu_mode());
  shown_.misc = record.misc;
  shown_.raw_size = body.raw.size();
  shown_.raw = body.raw.data();
  if (body.callchain.empty()) return;
  callchain_.clear();
  for (const uint64_t ip : body.callchain) callchain_.push_back(ip);
  shown_.callchain_size = callchain_.size();
  shown_.callchain = callchain_.data();
}

// The raw data of a synthesized event is 32 bits of flags, and then aligned 64-bit words.
void SampleView::show_payload(const trace::Event& event) {
  const auto set = [&](uint64_t flags, std::initializer_list<uint64_t> words) {
    payload_.assign(1, flags << 32);
    payload_.insert(payload_.end(), words);
  };
  const uint64_t at_ip = event.at_ip ? 1 : 0;
  switch (sample_->source->kind) {
    case Kind::kPtwrite:
      set(at_ip, {event.ptwrite});
      break;
    case Kind::kRatio:
      set(event.ratio | trace_->max_non_turbo_ratio << 16, {uint64_t{event.ratio & 0xffU} * trace_->bus_khz});
      break;
    case Kind::kPsb:
      set(0, {event.psb_position});
      break;
    case Kind::kMwait:
      set(0, {event.mwait});
      break;
    case Kind::kPowerEntry:
      set(0, {event.power_entry});
      break;
    case Kind::kPowerExit:
      set(0, {event.power_exit});
      break;
    case Kind::kControlFlow:
      set((event.control_flow & 0xff1f) | at_ip << 7 | event.data.size() << 16, {});
      for (const trace::Packet& data : event.data)
        payload_.insert(payload_.end(), {data.detail, data.payload});
      break;
    case Kind::kInterruptFlag:
      set((event.interrupts_on ? 1 : 0) | ((sample_->flags & code::flag::kBranch) != 0 ? 2 : 0),
          {sample_->addr});
      break;
    default:
      set(at_ip, {});
  }
  shown_.raw_size = 8 * payload_.size() - 4;
  shown_.raw = reinterpret_cast<const uint8_t*>(payload_.data()) + 4;
}

void SampleView::show_branches() {
  branches_.clear();
  for (const recording::BranchStack::Entry& entry : last_branches_of(*sample_))
    branches_.push_back({entry.from, entry.to, flags_word_of(entry)});
  shown_.branch_count = branches_.size();
  shown_.branches = branches_.data();
}

const SampleView::FileFacts& SampleView::facts_of(const binary::Image& image) {
  if (last_file_.first == &image) return *last_file_.second;
  const auto [known, is_new] = files_.try_emplace(&image);
  if (is_new) {
    known->second = {kernel_path_ ? image.long_name() : image.name(), image.build_id(),
                     image.architecture().bits != 32};
  }
  last_file_ = {&image, &known->second};
  return known->second;
}

// In place: to copy it just after it was filled in would stall.
void SampleView::locate(abi::Location& location, const code::Site& site, uint64_t address) {
  location = {};
  location.offset = address;
  location.in_kernel = address >= kernel_start_;
  if (site.image == nullptr) return;
  const FileFacts& file = facts_of(*site.image);
  location.offset = site.offset;
  location.dso = file.name.c_str();
  location.is_64_bit = file.is_64_bit;
  location.build_id_size = file.build_id.bytes().size();
  location.build_id = file.build_id.bytes().data();
  if (const binary::Symbol* symbol = site.symbol()) {
    location.symbol = symbol->name().data();
    location.symbol_offset = site.offset - symbol->start;
    location.symbol_start = symbol->start;
    location.symbol_end = symbol->end;
    location.binding = static_cast<uint8_t>(symbol->binding);
  }
}

abi::Location SampleView::locate(uint64_t address) {
  const machine::Region* region = sample_->context->thread.find(address);
  abi::Location location;
  locate(location, region != nullptr ? code::Site{address - region->bias, region->image} : code::Site{},
         address);
  return location;
}

const abi::Location* SampleView::ip() {
  const machine::ThreadView& thread = sample_->context->thread;
  if (std::exchange(comm_source_, thread.comm.data()) != thread.comm.data() || thread.comm.empty())
    comm_ = comm_of(thread);
  locate(ip_, *sample_->site, sample_->ip);
  ip_.comm = comm_.c_str();
  ip_.filtered = !selection_.allows_thread(thread) ||
                 (selection_.judges_places() && !selection_.allows(*sample_->site, sample_->ip));
  return &ip_;
}

const abi::Location* SampleView::addr() {
  if (!shown_.addr_is_code) return nullptr;
  locate(addr_, *sample_->target, sample_->addr);
  return &addr_;
}

Bytes SampleView::instruction() {
  return sample_->instruction != nullptr ? sample_->instruction->bytes() : Bytes();
}

const char* SampleView::source_line(uint32_t& line) {
  const code::Site& site = *sample_->site;
  const binary::SourceLine at = site.image != nullptr
                                    ? site.image->line_at(site.offset).value_or(binary::SourceLine{})
                                    : binary::SourceLine{};
  line = at.line;
  return at.file.empty() ? nullptr : source_files_.try_emplace(at.file, at.file).first->second.c_str();
}

abi::Attr* SampleView::attr() {
  constexpr unsigned kPreciseIpShift = 15;
  const recording::Attr& a = sample_->source->attr;
  const uint64_t aux_action = (a.aux_start_paused ? 1 : 0) | (a.aux_pause ? 2 : 0) | (a.aux_resume ? 4 : 0);
  attr_ = {halves(a.type, std::min<uint64_t>(a.size, sizeof attr_)),
           a.config,
           a.sample_period,
           a.sample_type,
           a.read_format,
           a.flags | uint64_t{a.precise_ip} << kPreciseIpShift,
           halves(a.wakeup_events, a.bp_type),
           a.config1,
           a.config2,
           a.branch_sample_type,
           a.sample_regs_user,
           halves(a.sample_stack_user, a.clockid),
           a.sample_regs_intr,
           halves(a.aux_watermark, a.sample_max_stack),
           halves(a.aux_sample_size, aux_action),
           a.sig_data,
           a.config3,
           a.config4};
  return &attr_;
}

int32_t SampleView::read_code(uint64_t address, std::span<uint8_t> into) const {
  const size_t count =
      sample_->context->thread.read(address, into.first(std::min<size_t>(into.size(), INT32_MAX)));
  return count != 0 || into.empty() ? static_cast<int32_t>(count) : -1;
}

}  // namespace ptscript::samples
