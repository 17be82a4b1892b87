#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <set>

#include "raster/raster.hpp"

namespace chunkrun {

/// GDAL's handles on one file, each for one thread at a time. More are opened as threads want them.
class HandlePool {
 public:
  using Work = std::function<void(const gdal::Session&, gdal::Handle dataset)>;

  /// Opens the first. Throws gdal::Failure.
  explicit HandlePool(std::shared_ptr<const Raster> raster);
  ~HandlePool();
  HandlePool(const HandlePool&) = delete;
  HandlePool& operator=(const HandlePool&) = delete;

  /// Call it before threads share the pool. The limit is otherwise one.
  void allow(std::int64_t handles) { unopened_ = handles - 1; }

  /// Of the threads that wait, the one with the least `turn` goes first, since some formats must
  /// start again to go backwards.
  void use(std::int64_t turn, const Work& work);

 private:
  gdal::Dataset open() const;
  gdal::Dataset take(std::int64_t turn);
  void give_back(gdal::Dataset dataset);

  std::shared_ptr<const Raster> raster_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<gdal::Dataset> idle_;
  std::multiset<std::int64_t> waiting_;
  std::int64_t unopened_ = 0;
};

}  // namespace chunkrun
