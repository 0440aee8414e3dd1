#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace ptscript {

// Lends out objects that are costly to make, such as large buffers, and takes them back as they are. The
// last one returned goes out first, since it is the likeliest to be in the cache. Thread-safe.
template <class T>
class Pool {
 public:
  std::shared_ptr<T> take() {
    std::unique_ptr<T> object;
    if (const std::lock_guard lock(shelf_->mutex); !shelf_->idle.empty()) {
      object = std::move(shelf_->idle.back());
      shelf_->idle.pop_back();
    }
    return {object ? object.release() : new T, [shelf = shelf_](T* returned) {
              const std::lock_guard lock(shelf->mutex);
              shelf->idle.emplace_back(returned);
            }};
  }

 private:
  struct Shelf {
    std::mutex mutex;
    std::vector<std::unique_ptr<T>> idle;
  };
  std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};

}  // namespace ptscript
