#include <fmt/core.h>

#include <chunkrun/api/shared_job.hpp>
#include <chunkrun/core/error.hpp>
#include <chunkrun/core/text.hpp>
#include <thread>

#include "seated_reader.hpp"

namespace chunkrun {
namespace {

class SharedField final : public TileSource {
 public:
  SharedField(std::shared_ptr<SeatedReader> reader, const std::string& field)
      : reader_(std::move(reader)), field_(reader_->index_of_held(field)) {}

  Shape shape() const override { return reader_->job().shape; }
  ElementType type() const override { return reader_->job().type; }
  bool reads_in_parallel() const override { return true; }

  void read(const Box& region, void* cells) override {
    reader_->read(field_, region, static_cast<std::byte*>(cells));
    canonicalise_nans(cells, type(), region.cells());
  }

 private:
  std::shared_ptr<SeatedReader> reader_;
  std::size_t field_;
};

std::string default_field_of(const std::string& name) {
  const std::vector<std::string> fields = status_of(name).fields;
  if (fields.size() == 1) return fields.front();
  if (contains(fields, "u")) return "u";
  throw UsageError(fmt::format("{} has the fields {}. Name one, as in shm://{}/{}.",
                               share::label_of(name), quote_all(fields), name, fields.front()));
}

std::string field_of(const DatasetSpec& spec, const std::string& default_field) {
  return spec.dataset.empty() ? default_field : spec.dataset.substr(spec.dataset.find('/') + 1);
}

Attribute integer_attribute(std::string name, std::int64_t value) {
  const auto* bytes = reinterpret_cast<const std::byte*>(&value);
  return {std::move(name), Numbers{ElementType::int64, {bytes, bytes + sizeof value}}};
}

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

InputOpener::InputOpener(const std::vector<DatasetSpec>& specs, const std::stop_token& stop) {
  std::map<std::string, std::vector<const DatasetSpec*>> by_job;
  for (const DatasetSpec& spec : specs) {
    if (spec.shared_job) by_job[*spec.shared_job].push_back(&spec);
  }
  for (const auto& [name, own] : by_job) {
    std::string default_field;
    std::vector<std::string> fields;
    for (const DatasetSpec* spec : own) {
      if (spec->dataset.empty()) default_field = default_field_of(name);
      fields.push_back(field_of(*spec, default_field));
    }
    jobs_.emplace(name, Held{SharedStep(name, fields, stop), default_field});
  }
}

Hdf5Input InputOpener::open(const DatasetSpec& spec, InputOptions options) const {
  options.slice = spec.slice;
  if (!spec.shared_job) return Hdf5Input(spec.file, spec.dataset, options);
  const Held& held = jobs_.at(*spec.shared_job);
  const std::string field = field_of(spec, held.default_field);
  return Hdf5Input(
      NamedSource{.source = held.step.source(field),
                  .origin = fmt::format("shm://{}", *spec.shared_job),
                  .dataset = fmt::format("/{}", field),
                  .file_attributes = {integer_attribute("shared_step", held.step.step())}},
      options);
}

const SharedStep* InputOpener::shared_step(const DatasetSpec& spec) const {
  return spec.shared_job ? &jobs_.at(*spec.shared_job).step : nullptr;
}

void InputOpener::release() const {
  for (const auto& job : jobs_) job.second.step.release();
}

}  // namespace chunkrun
