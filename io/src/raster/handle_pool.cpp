#include "raster/handle_pool.hpp"

#include "libhdf5/hdf5_api.hpp"

namespace chunkrun {

HandlePool::HandlePool(std::shared_ptr<const Raster> raster) : raster_(std::move(raster)) {
  std::optional<hdf5::Lock> lock;
  if (raster_->sources.needs_lock) lock.emplace();
  idle_.push_back(open());
}

HandlePool::~HandlePool() {
  std::optional<hdf5::Lock> lock;
  if (raster_->sources.needs_lock) lock.emplace();
  idle_.clear();
}

gdal::Dataset HandlePool::open() const {
  const gdal::Session gdal;
  gdal::Dataset dataset = open_local_raster(gdal, raster_->watched.path());
  if (!WatchedFile(raster_->watched.path()).is_same_as(raster_->watched) ||
      Shape{gdal->rows(dataset.get()), gdal->cols(dataset.get())} != raster_->shape ||
      gdal->band_count(dataset.get()) != std::ssize(raster_->bands))
    throw gdal::Failure("it was replaced while it was being read");
  return dataset;
}

gdal::Dataset HandlePool::take(std::int64_t turn) {
  std::unique_lock lock(mutex_);
  if (idle_.empty() && unopened_ > 0) {
    --unopened_;
    lock.unlock();
    try {
      return open();
    } catch (const gdal::Failure&) {
      // The file has lost its name, or descriptors are short. The handles that are open will do.
      lock.lock();
      unopened_ = 0;
    }
  }
  const auto place = waiting_.insert(turn);
  changed_.wait(lock, [&] { return !idle_.empty() && place == waiting_.begin(); });
  waiting_.erase(place);
  gdal::Dataset dataset = std::move(idle_.back());
  idle_.pop_back();
  changed_.notify_all();
  return dataset;
}

void HandlePool::give_back(gdal::Dataset dataset) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(dataset));
  changed_.notify_all();
}

void HandlePool::use(std::int64_t turn, const Work& work) {
  const auto give = [this](gdal::Handle dataset) { give_back(gdal::Dataset(dataset)); };
  const std::unique_ptr<void, decltype(give)> dataset(take(turn).release(), give);
  std::optional<hdf5::Lock> lock;
  if (raster_->sources.needs_lock) lock.emplace();
  work(gdal::Session(), dataset.get());
}

}  // namespace chunkrun
