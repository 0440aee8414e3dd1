#pragma once

#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "unwind/row.h"

namespace ptscript::unwind {

// The rows of all images, each worked out once. Thread-safe.
class Tables {
 public:
  explicit Tables(std::endian order) : order_(order) {}

  std::endian order() const { return order_; }
  // Null if the image has none for that offset. It lasts as long as the tables, and its signing address is an
  // offset too.
  const Row* row_at(const binary::Image& image, uint64_t offset, const Abi& abi) const;

 private:
  struct Table {
    std::mutex mutex;
    std::vector<Entries> sections;  // in the order that they are searched
    std::unordered_map<uint64_t, std::optional<Row>> rows;
  };

  std::optional<Row> work_out(Table& table, const binary::Image& image, uint64_t offset,
                              const Abi& abi) const;

  std::endian order_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<const binary::Image*, const Abi*>, Table> tables_;
};

}  // namespace ptscript::unwind
