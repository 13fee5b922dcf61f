// Aligned working memory that a thread keeps between calls.
#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <vector>

namespace cqnn {

class Scratch {
 public:
  explicit Scratch(size_t bytes) {
    if (!spares().empty()) {
      block_ = std::move(spares().back());
      spares().pop_back();
    }
    if (block_.size >= bytes) return;
    const size_t alignment = bytes >= kHugePage ? kHugePage : 4096;
    block_ = {nullptr, (bytes + alignment - 1) / alignment * alignment};
    block_.data.reset(std::aligned_alloc(alignment, block_.size));
    if (!block_.data) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (bytes >= kHugePage) madvise(block_.data.get(), block_.size, MADV_HUGEPAGE);
#endif
  }

  ~Scratch() {
    if (block_.size <= kLargestKept) spares().push_back(std::move(block_));
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(block_.data.get());
  }

 private:
  static constexpr size_t kHugePage = 1 << 21, kLargestKept = 1 << 25;

  struct Free {
    void operator()(void* data) const { std::free(data); }
  };
  struct Block {
    std::unique_ptr<void, Free> data;
    size_t size = 0;
  };

  static std::vector<Block>& spares() {
    thread_local std::vector<Block> blocks;
    return blocks;
  }

  Block block_;
};

}  // namespace cqnn
