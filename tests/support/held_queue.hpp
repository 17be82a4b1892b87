#pragma once

#include <future>

#include "support/grids.hpp"

namespace chunkrun::test {

/// Holds back a manager's later calls while it lives, so that they are all in its queue together.
class HeldQueue {
 public:
  explicit HeldQueue(ChunkManager& manager) {
    manager.create({1, 1}).write_to(std::make_shared<Gate>(opened_.get_future()));
  }
  ~HeldQueue() { opened_.set_value(); }
  HeldQueue(const HeldQueue&) = delete;
  HeldQueue& operator=(const HeldQueue&) = delete;

 private:
  class Gate final : public TileSink {
   public:
    explicit Gate(std::future<void> opened) : opened_(std::move(opened)) {}

    Shape begin(Shape grid, ElementType /*type*/, Shape /*tile*/) override { return grid; }
    void write(const Box& /*block*/, const void* /*cells*/) override { opened_.wait(); }

   private:
    std::future<void> opened_;
  };

  std::promise<void> opened_;
};

}  // namespace chunkrun::test
