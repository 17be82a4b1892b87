#include "devices.hpp"
#include "module.hpp"
#include "stencils.hpp"

namespace chunkrun::python {
namespace {

using OwnedGrid = Owned<Grid>;
using Manager = Owned<ChunkManager>;
using Corners = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t>;

std::vector<std::int64_t> tile_sides(const Grid& grid) {
  std::vector<std::int64_t> sides = grid.size().sides();
  sides[0] = grid.tile().rows;
  sides[1] = grid.tile().cols;
  return sides;
}

Fields fields_of(const nb::dict& grids) {
  Fields fields;
  for (const auto [name, grid] : grids)
    fields.emplace(text_of(name), *nb::cast<const OwnedGrid&>(grid));
  return fields;
}

// Gives the report, the grids that it had to make, and the values of each of `kept`.
nb::tuple run_on_grids(const Manager& manager, const Stencil& given_stencil, const nb::dict& grids,
                       const std::vector<std::string>& kept, const nb::dict& given,
                       const Call& call) {
  const Keywords keywords(given);
  Stencil stencil = with_keywords(given_stencil, keywords);
  const Owned<std::vector<DatasetSpec>> tables(specs_of(keywords, "table"));
  const Owned<Fields> fields(fields_of(grids));
  StencilOptions options = stencil_options(keywords);
  options.type = fields->at(text_of(grids.keys()[0])).type();
  std::map<std::string, std::vector<double>> records;
  for (const std::string& name : kept) {
    options.records.push_back(
        {name, [&values = records[name]](std::int64_t /*step*/, double value) {
           values.push_back(value);
         }});
  }
  RunOptions run{.first_step = keywords.get<std::int64_t>("first_step").value_or(0),
                 .epoch = keywords.get<std::int64_t>("epoch")};
  run.steps = run.first_step + keywords.get<std::int64_t>("steps").value_or(default_steps(stencil));
  call.follow(run);
  const RunSummary summary = without_gil([&] {
    read_tables(stencil, *tables, {.on_warning = call.on_warning(), .stop = call.token()});
    if (!std::ranges::all_of(stencil.fields(),
                             [&](const auto& field) { return fields->contains(field.name); }))
      add_missing_fields(*manager, stencil, *fields, options);
    return simulate(*manager, stencil, *fields, run, options).get();
  });
  if (!summary.caveat.empty()) call.on_warning()(summary.caveat);
  nb::dict made;
  for (const auto& [name, grid] : *fields) {
    if (!grids.contains(name.c_str())) made[name.c_str()] = OwnedGrid(grid);
  }
  return nb::make_tuple(json_of(summary), made, records);
}

void bind_manager(nb::module_& module) {
  nb::class_<Manager>(module, "Manager")
      .def("__init__",
           [](Manager* self, const Owned<Devices>& devices, const nb::dict& given,
              const Call& call) {
             const DeviceKeywords wanted(Keywords(given), call);
             new (self) Manager(without_gil(
                 [&] { return std::make_unique<ChunkManager>(devices->manager_options(wanted)); }));
           })
      .def(
          "create",
          [](const Manager& self, const std::string& shape, const std::string& type) {
            return OwnedGrid(self->create_sized(GridSize::parse(shape), parse_element_type(type)));
          },
          WithoutGil())
      .def("attach",
           [](const Manager& self, const Owned<DatasetSpec>& spec, const nb::dict& given,
              const Call& call) {
             const Keywords keywords(given);
             ReadOptions reading = keywords.reading(call);
             reading.as_volume = keywords.flag("as_volume");
             return OwnedGrid(without_gil([&] { return attach(*self, *spec, reading); }));
           })
      .def("run", run_on_grids)
      .def(
          "statistics", [](const Manager& self) { return json_of(self->statistics().get()); },
          WithoutGil());
}

void bind_algebra(nb::class_<OwnedGrid>& grid) {
  grid.def(
          "nrm2", [](const OwnedGrid& x) { return nrm2(*x).get(); }, WithoutGil())
      .def(
          "asum", [](const OwnedGrid& x) { return asum(*x).get(); }, WithoutGil())
      .def(
          "dot", [](const OwnedGrid& x, const OwnedGrid& y) { return dot(*x, *y).get(); },
          WithoutGil())
      .def(
          "axpy",
          [](const OwnedGrid& y, double alpha, const OwnedGrid& x) { axpy(alpha, *x, *y).get(); },
          WithoutGil())
      .def(
          "scal", [](const OwnedGrid& x, double alpha) { scal(alpha, *x).get(); }, WithoutGil())
      .def(
          "summarize",
          [](const OwnedGrid& x, const Call& call) {
            const Summary all = summarize(*x, call.token()).get();
            return std::tuple(all.count, all.nonzero, all.min, all.max, all.sum, all.mean,
                              all.standard_deviation, all.norm);
          },
          WithoutGil());
}

void bind_grid(nb::module_& module) {
  nb::class_<OwnedGrid> grid(module, "Grid");
  grid.def("shape", [](const OwnedGrid& self) { return self->size().sides(); })
      .def("tile", [](const OwnedGrid& self) { return tile_sides(*self); })
      .def("type", [](const OwnedGrid& self) { return std::string(name_of(self->type())); })
      .def(
          "step", [](const OwnedGrid& self) { return self->step().get(); }, WithoutGil())
      .def(
          "copy_cells",
          [](const OwnedGrid& self, const Corners& corners, std::uintptr_t address, bool writes) {
            const auto [top, left, bottom, right] = corners;
            const Box box{top, left, bottom, right};
            // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives its address as a number.
            void* const cells = reinterpret_cast<void*>(address);
            (writes ? self->write(box, cells) : self->read(box, cells)).get();
          },
          WithoutGil())
      .def(
          "fill", [](const OwnedGrid& self, double value) { self->fill(value).get(); },
          WithoutGil())
      .def(
          "clone", [](const OwnedGrid& self) { return OwnedGrid(self->clone()); }, WithoutGil())
      .def(
          "copy_from",
          [](const OwnedGrid& self, const OwnedGrid& other) { self->copy_from(*other).get(); },
          WithoutGil())
      .def(
          "prefetch", [](const OwnedGrid& self) { self->prefetch().get(); }, WithoutGil())
      .def(
          "move_to_host", [](const OwnedGrid& self) { self->move_to_host().get(); }, WithoutGil())
      .def(
          "as_input",
          [](const OwnedGrid& self, const std::string& field) {
            return Owned<DatasetSpec>(input_from(field, *self));
          },
          WithoutGil())
      .def("as_output", [](const OwnedGrid& self, const std::string& field) {
        return Owned<DatasetSpec>(output_to(field, *self));
      });
  bind_algebra(grid);
}

}  // namespace

void bind_grids(nb::module_& module) {
  bind_grid(module);
  bind_manager(module);
  module.def("save",
             [](nb::handle path, const nb::dict& grids, const nb::dict& given, const Call& call) {
               const Keywords keywords(given);
               const std::filesystem::path file = text_of(path);
               const Owned<Fields> fields(fields_of(grids));
               const SaveOptions options{.if_exists = keywords.if_exists(),
                                         .compression = keywords.compression(),
                                         .on_warning = call.on_warning(),
                                         .stop = call.token(),
                                         .format = keywords.format()};
               without_gil([&] { save(file, *fields, options); });
             });
}

}  // namespace chunkrun::python
