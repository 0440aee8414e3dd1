// The expected text is what perf 7.3 prints for the same records, unless a test says otherwise.
#include <catch2/catch.hpp>

#include "print/records/header.h"
#include "print/records/pt_packets.h"
#include "print/records/raw_dump.h"
#include "print/records/side_band.h"
#include "support.h"

namespace ptscript::recording {
namespace {

using Catch::Contains;

std::string line_of(uint32_t type, const ByteWriter& body, uint16_t misc = 0) {
  const Scratch scratch;
  PerfFile file = timed_file();
  file.add_kernel_records(side_band_at(1, type, body, misc));
  const Recording recording(scratch.save(file));
  Cursor cursor = recording.records();
  std::string line;
  print::append_side_band(line, *cursor.next(), "poked+0x1");
  return line;
}

std::string header_of(PerfFile& file, print::HeaderOptions options) {
  const Scratch scratch;
  file.add_kernel_records(sample_at(1));
  std::string text;
  print::append_header(text, Recording(scratch.save(file)), options);
  return text;
}

}  // namespace

TEST_CASE("side band is spelled as perf spells it") {
  const ByteWriter range = ByteWriter().put(1, 2, uint64_t{0x1000}, uint64_t{0x2000}, uint64_t{0});
  CHECK(line_of(PERF_RECORD_MMAP, ByteWriter(range).padded("/a")) ==
        "PERF_RECORD_MMAP 1/2: [0x1000(0x2000) @ 0]: x /a\n");
  CHECK(
      line_of(PERF_RECORD_MMAP2, ByteWriter(range).put(8, 1, uint64_t{77}, uint64_t{3}, 5, 2).padded("/a")) ==
      "PERF_RECORD_MMAP2 1/2: [0x1000(0x2000) @ 0 08:01 77 3]: r-xp /a\n");
  CHECK(line_of(PERF_RECORD_MMAP2, ByteWriter(range).put(2).raw("\x0a\xbc").zeros(18).put(3, 1).padded("/a"),
                misc::kMmapBuildId) == "PERF_RECORD_MMAP2 1/2: [0x1000(0x2000) @ 0 <0abc>]: rw-s /a\n");
  CHECK(line_of(PERF_RECORD_FORK, ByteWriter().put(1, 2, 3, 4, uint64_t{5})) ==
        "PERF_RECORD_FORK(1:3):(2:4)\n");
  CHECK(line_of(PERF_RECORD_SWITCH_CPU_WIDE, ByteWriter().put(4, 5),
                misc::kSwitchOut | misc::kSwitchOutPreempt) ==
        "PERF_RECORD_SWITCH_CPU_WIDE OUT preempt  next pid/tid:     4/5    \n");
  CHECK(line_of(PERF_RECORD_TEXT_POKE,
                ByteWriter().put(uint64_t{0xff}, uint16_t{1}, uint16_t{2}).padded("\x90\xeb\x03", 4)) ==
        "PERF_RECORD_TEXT_POKE ff poked+0x1 old len 1 new len 2\n"
        "            Old bytes: 90\n"
        "            New bytes: eb 03\n");
}

TEST_CASE("unlike in perf, a name in the side band cannot forge a line") {
  CHECK(line_of(PERF_RECORD_COMM, ByteWriter().put(1, 2).padded("a\nb"), misc::kCommExec) ==
        "PERF_RECORD_COMM exec: a\\x0ab:1/2\n");
}

TEST_CASE("unlike in perf, the header names a PMU as the recording does") {
  PerfFile file({});
  perf_event_attr attr = timed_attr();
  attr.type = 8;
  file.add_event("intel_pt//", attr, {kTestId});
  file.feature(sim::Feature::kPmuMappings).put(1, 8).counted("intel_pt");
  CHECK_THAT(header_of(file, {.header = true}),
             Contains(fmt::format(
                 "\n# event : name = intel_pt//, , id = {{ 7 }}, type = 8 (intel_pt), size = {}, config = 0, "
                 "sample_type = TID|TIME|IDENTIFIER, sample_id_all = 1\n# pmu mappings: intel_pt = 8\n",
                 sizeof attr)));
}

TEST_CASE("the long features need -I") {
  const bool full = GENERATE(false, true);
  PerfFile file = timed_file();
  file.feature(static_cast<sim::Feature>(Feature::kMemTopology))
      .put(uint64_t{1}, uint64_t{1} << 30, /*nodes*/ uint64_t{1}, uint64_t{0}, uint64_t{9}, uint64_t{9},
           uint64_t{0x107});
  CHECK_THAT(header_of(file, {.header_only = true, .full = full}),
             Contains(full ? "# memory nodes (nr 1, block size 0x40000000):\n#    0 [4G]: 0-2,8\n"
                           : "# MEM_TOPOLOGY info available, use -I to display\n"));
}

TEST_CASE("the features of a pipe follow the frame of the header") {
  PerfFile file = timed_file({PerfFile::Container::kPipe});
  file.feature(sim::Feature::kHostname).counted("host");
  CHECK_THAT(header_of(file, {.header = true}), Contains("# ========\n#\n# hostname : host\n"));
}

TEST_CASE("the raw dump shows bytes and fields, and hands over the AUX data") {
  const Scratch scratch;
  PerfFile file = timed_file({}, PERF_SAMPLE_CALLCHAIN);
  file.add_trace(ByteWriter().put(uint64_t{0}, uint64_t{16}, 0, -1, 1, 0), "payload!");
  file.add_kernel_records(sample_at(65, 1, ByteWriter().put(uint64_t{1}, context::kUser)));
  std::string text;
  print::dump_recording(
      text, Recording(scratch.save(file)), Order::kTime,
      {.aux_data = [](std::string& out, Bytes data) { out.append(data.begin(), data.end()); }});
  CHECK_THAT(text, Contains("[0x30]: PERF_RECORD_AUXTRACE size: 0x8  offset: 0  ref: 0x10  idx: 0  tid: -1  "
                            "cpu: 1\n.\npayload!\n"));
  CHECK_THAT(text, Contains(" [0x30]: event: 9\n"
                            ".\n"
                            ". ... raw event: size 48 bytes\n"
                            ".  0000:  09 00 00 00 00 00 30 00 07 00 00 00 00 00 00 00  ......0.........\n"
                            ".  0010:  01 00 00 00 01 00 00 00 41 00 00 00 00 00 00 00  ........A.......\n"));
  CHECK_THAT(text, Catch::EndsWith("PERF_RECORD_SAMPLE(IP, 0x0): 1/1: 0 period: 0 addr: 0\n"
                                   "... FP chain: nr:1\n"
                                   ".....  0: fffffffffffffe00 (PERF_CONTEXT_USER)\n"));
}

TEST_CASE("each PT packet has a line, which takes in the padding after it") {
  const std::vector<uint8_t> packets = {0x99, 0x05, 0x71, 0x03, 0xc4, 0x59, 0x64,
                                        0xae, 0x55, 0x1a, 0,    0,    0x01, 0x05};
  std::string text;
  print::dump_pt_packets(text, packets, [](std::string&) {});
  CHECK(text ==
        ". ... Intel Processor Trace data: size 14 bytes\n"
        ".  00000000:  99 05                                           MODE.Exec IF:1 64\n"
        ".  00000002:  71 03 c4 59 64 ae 55                            TIP.PGE 0x55ae6459c403\n"
        ".  00000009:  1a 00 00                                        TNT TNT (3)\n"
        ".  0000000c:  01                                              TIP.PGD no ip\n"
        ".  0000000d:  05                                              Bad packet!\n");
}

}  // namespace ptscript::recording
