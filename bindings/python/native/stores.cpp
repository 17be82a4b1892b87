#include "keywords.hpp"
#include "labels.hpp"
#include "module.hpp"

namespace chunkrun::python {
namespace {

using Store = Owned<ArrayStore>;

StoreOptions store_options(const Keywords& keywords, const Call& call) {
  StoreOptions options{
      .host_memory = keywords.host_memory(), .on_warning = call.on_warning(), .stop = call.token()};
  if (const auto wait = keywords.get<double>("wait")) options.wait_for_readers = Seconds(*wait);
  return options;
}

GridOptions grid_options(const Keywords& keywords) {
  return {keywords.parsed("slice", Slice::parse).value_or(Slice()), keywords.flag("raw"),
          keywords.precision()};
}

void add_array(const Store& store, const std::string& name, const nb::dict& given) {
  using Sides = std::vector<std::int64_t>;
  const Keywords keywords(given);
  const ArrayOptions options{
      .sides = keywords.get<Sides>("shape").value(),
      .type = keywords.parsed("dtype", parse_element_type).value(),
      .dimensions =
          keywords.get<std::vector<std::string>>("dimensions").value_or(std::vector<std::string>()),
      .nodata = keywords.converted("nodata", number_of),
      .compression = keywords.compression(),
      .chunk = keywords.get<Sides>("chunks").value_or(Sides())};
  without_gil([&] { store->add(name, options); });
}

void copy_cells(const Store& store, const std::string& name, const std::string& slice,
                std::uintptr_t address, std::size_t bytes, const std::string& type, bool writes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives its address as a number.
  const std::span cells(reinterpret_cast<std::byte*>(address), bytes);
  if (writes) return store->write(name, Slice::parse(slice), cells, parse_element_type(type));
  store->read(name, Slice::parse(slice), cells, parse_element_type(type));
}

void bind_store(nb::module_& module) {
  nb::class_<Store>(module, "Store")
      .def(
          "arrays", [](const Store& self) { return self->arrays(); }, WithoutGil())
      .def(
          "describe",
          [](const Store& self, const std::string& name) {
            const GridInfo info = self->describe(name);
            return std::tuple(info.sides, std::string(name_of(info.type)), info.chunk,
                              info.dimensions);
          },
          WithoutGil())
      .def("add", add_array)
      .def(
          "remove", [](const Store& self, const std::string& name) { self->remove(name); },
          WithoutGil())
      .def("attributes",
           [](const Store& self, const std::string& owner) {
             return to_python(without_gil([&] { return self->attributes(owner); }));
           })
      .def("set_attribute",
           [](const Store& self, const std::string& owner, nb::handle name, nb::handle value) {
             const Attribute attribute = attribute_of(name, value);
             without_gil([&] { self->set_attribute(owner, attribute); });
           })
      .def(
          "remove_attribute",
          [](const Store& self, const std::string& owner, const std::string& name) {
            self->remove_attribute(owner, name);
          },
          WithoutGil())
      .def("copy_cells", copy_cells, WithoutGil())
      .def("attach",
           [](const Store& self, const Owned<ChunkManager>& manager, const std::string& name,
              const nb::dict& given) {
             const GridOptions options = grid_options(Keywords(given));
             return Owned<Grid>(without_gil([&] { return self->attach(*manager, name, options); }));
           })
      .def("write",
           [](const Store& self, const std::string& name, const Owned<Grid>& grid,
              const nb::dict& given) {
             const GridOptions options = grid_options(Keywords(given));
             without_gil([&] { self->write(name, *grid, options); });
           })
      .def(
          "commit", [](const Store& self) { self->commit(); }, WithoutGil())
      .def(
          "discard", [](const Store& self) { self->discard(); }, WithoutGil());
}

}  // namespace

void bind_stores(nb::module_& module) {
  bind_store(module);
  module.def(
      "open_store", [](nb::handle path, bool writes, const nb::dict& given, const Call& call) {
        const std::filesystem::path file = text_of(path);
        const StoreOptions options = store_options(Keywords(given), call);
        return Store(without_gil(
            [&] { return open_store(file, writes ? Access::write : Access::read, options); }));
      });
  module.def("create_store", [](nb::handle path, const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const std::filesystem::path file = text_of(path);
    const std::optional<Format> format = keywords.format();
    const StoreOptions options = store_options(keywords, call);
    return Store(without_gil([&] { return create_store(file, format, options); }));
  });
  module.def("update", [](const Owned<DatasetSpec>& target, const Owned<DatasetSpec>& source,
                          const nb::dict& given, const Call& call) {
    const Keywords keywords(given);
    const UpdateOptions options{store_options(keywords, call), keywords.flag("raw"),
                                keywords.align()};
    without_gil([&] { update(*target, *source, options); });
  });
}

}  // namespace chunkrun::python
