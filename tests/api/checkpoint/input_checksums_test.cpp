#include <atomic>

#include "datasets/forwarding_source.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace chunkrun::test::api_input_checksums {
namespace {

class CountingSource final : public ForwardingSource {
 public:
  using ForwardingSource::ForwardingSource;

  void read(const Box& region, void* cells) override {
    cells_read += region.cells();
    ForwardingSource::read(region, cells);
  }

  std::atomic<std::int64_t> cells_read = 0;
};

}  // namespace

TEST_CASE("a new job takes its inputs' checksums as it reads them, if its tiles allow",
          "[checkpoints][slow]") {
  const auto [tile, passes] = GENERATE(table<Shape, int>({{{512, 1024}, 1}, {{500, 512}, 2}}));
  const ElementType type = GENERATE(ElementType::float32, ElementType::int16);
  Array cells = Array::whole({700, 1100}, 1, -99, 99);
  const auto source = std::make_shared<CountingSource>(source_of(cells, type));
  const Scratch folder;
  Job job{.inputs = {input_from("u", source)},
          .outputs = {{.file = folder / "out.h5"}},
          .stencil = Stencil::load("heat"),
          .manager = on_test_device({.tile = tile}),
          .checkpoints = CheckpointOptions{.folder = folder / "saves", .resume = true}};
  run_job(job);
  CHECK(source->cells_read == passes * cells.shape.cells());

  // A job that resumes reads them apart, and must come to the same.
  job.run.steps = 2;
  CHECK(run_job(job).checkpoints.resumed_at == 1);
  cells.at(699, 1099) += 1;
  job.inputs = {input_from("u", source_of(cells, type))};
  CHECK_THAT(message_of([&] { run_job(job); }), Contains("a different input u"));
}

}  // namespace chunkrun::test::api_input_checksums
