#include <fmt/format.h>

#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/core/cell_conversion.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <thread>

#include "share/seated_reader.hpp"

namespace chunkrun {
namespace {

class SharedField final : public TileSource {
 public:
  SharedField(std::shared_ptr<SeatedReader> reader, const std::string& field)
      : reader_(std::move(reader)), field_(reader_->index_of_held(field)) {}

  Shape shape() const override { return size().lines(); }
  GridSize size() const override { return reader_->job().size(); }
  ElementType type() const override { return reader_->job().type; }
  bool reads_in_parallel() const override { return true; }

  void read(const Box& region, void* cells) override {
    reader_->read(field_, region, static_cast<std::byte*>(cells));
    canonicalise_nans(cells, type(), region.cells() * size().depth());
  }

 private:
  std::shared_ptr<SeatedReader> reader_;
  std::size_t field_;
};

}  // namespace

JobStatus status_of(const std::string& name) {
  const share::Segment segment(name);
  JobStatus status = segment.description().status;
  for (int tries = 0; tries < 1000; ++tries) {
    if (share::read_figures(segment.control().figures, status)) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  throw UsageError(fmt::format("the job {} has stopped while it wrote its figures. Try again.",
                               share::label_of(name)));
}

SharedStep::SharedStep(const std::string& name, const std::vector<std::string>& fields,
                       std::stop_token stop)
    : reader_(std::make_shared<SeatedReader>(name, fields, std::move(stop))) {}

std::int64_t SharedStep::step() const {
  return reader_->step();
}

std::int64_t SharedStep::slice() const {
  return reader_->slice();
}

std::shared_ptr<TileSource> SharedStep::source(const std::string& field) const {
  return std::make_shared<SharedField>(reader_, field);
}

void SharedStep::release() const {
  reader_->release();
}

}  // namespace chunkrun
