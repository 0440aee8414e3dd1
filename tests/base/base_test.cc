#include <catch2/catch.hpp>

#include "base/byte_reader.h"
#include "base/file.h"
#include "base/messages.h"
#include "base/text.h"

namespace ptscript {

TEST_CASE("a reader follows the byte order that it was given") {
  const std::array<uint8_t, 2> bytes = {1, 2};
  CHECK(ByteReader(bytes, "pair").u16() == 0x0201);
  CHECK(ByteReader(bytes, "pair", std::endian::big).u16() == 0x0102);
}

TEST_CASE("reading past the end names what was being read") {
  const std::array<uint8_t, 2> bytes = {1, 2};
  CHECK_THROWS_WITH(ByteReader(bytes, "pair").u32(), Catch::StartsWith("pair is cut short"));
  CHECK_THROWS_AS(ByteReader(bytes, "pair").array(1ULL << 63, 2), Error);
  CHECK_THROWS_AS(ByteReader(bytes, "pair").c_string(), Error);
}

TEST_CASE("only regular files open") {
  CHECK_THROWS_WITH(File("/dev/null"), "/dev/null is not a regular file");
}

TEST_CASE("control characters are spelled out, and other text is left alone") {
  CHECK(printable("a\n\x1b[0m\xc2\x9b") == "a\\x0a\\x1b[0m\\xc2\\x9b");
  CHECK(printable("größe") == "größe");
}

TEST_CASE("lines are the same however they end") {
  const auto lines_of = [](std::string_view text) {
    std::vector<std::string_view> lines;
    for_each_line(text, [&](std::string_view line) { lines.push_back(line); });
    return lines;
  };
  for (const char* text : {"x\n\ny", "x\n\ny\n", "x\r\n\r\ny\r\n", "x\r\ry\r", "\xef\xbb\xbfx\n\ny"})
    CHECK(lines_of(text) == std::vector<std::string_view>{"x", "", "y"});
  CHECK(lines_of("x\ry\n") == std::vector<std::string_view>{"x\ry"});
}

}  // namespace ptscript
