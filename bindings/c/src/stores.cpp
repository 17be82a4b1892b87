#include <fmt/format.h>
#include <fmt/ranges.h>

#include <chunkrun/core/text.hpp>

#include "objects.hpp"
#include "options.hpp"

using namespace chunkrun;
using namespace chunkrun::c;

namespace {

std::shared_ptr<ArrayStore> store_of(const chunkrun_store* handle) {
  return std::static_pointer_cast<ArrayStore>(find_handle(Kind::store, handle));
}

chunkrun_store* handle_for(ArrayStore store) {
  return static_cast<chunkrun_store*>(
      add_handle(Kind::store, std::make_shared<ArrayStore>(std::move(store))));
}

StoreOptions store_options(const Options& options) {
  return {.host_memory = options.job.manager.host_memory,
          .wait_for_readers = options.wait_for_readers,
          .on_warning = warner_of(options),
          .stop = options.job.run.stop};
}

std::size_t checked_axes(std::size_t axes) {
  if (axes <= CHUNKRUN_MAX_AXES) return axes;
  throw UsageError(fmt::format("{} axes are more than the {} that an array may have.", axes,
                               int{CHUNKRUN_MAX_AXES}));
}

// An array of a store, or part of one.
struct Place {
  std::shared_ptr<ArrayStore> store;
  std::string name;
  Slice slice;
};

// A slab is checked here, since a slice would be clipped at the edges or counted from the end.
Place place_of(const chunkrun_store* store, const char* name, const chunkrun_slab* slab = nullptr) {
  Place place{store_of(store), required(name, "the array's name")};
  if (slab == nullptr) return place;
  const std::vector<std::int64_t> sides = place.store->describe(name).sides;
  if (checked_axes(slab->axes) != sides.size()) {
    throw UsageError(
        fmt::format("the slab has {} axes, but {} has {}.", slab->axes, quote(name), sides.size()));
  }
  std::vector<std::string> ranges;
  for (std::size_t axis = 0; axis < sides.size(); ++axis) {
    const std::int64_t start = slab->start[axis];
    const std::int64_t count = slab->count[axis];
    if (start < 0 || count < 1 || count > sides[axis] - start) {
      throw UsageError(fmt::format(
          "the slab has {} places from {} on axis {}, which is empty or outside the {} array {}.",
          count, start, axis, fmt::join(sides, "x"), quote(name)));
    }
    ranges.push_back(fmt::format("{}:{}", start, start + count));
  }
  place.slice = Slice::parse(fmt::format("[{}]", fmt::join(ranges, ",")));
  return place;
}

GridOptions grid_options(const Place& place, const chunkrun_options* options) {
  const Job job = options_for(for_store_grid, options).job;
  return {.slice = place.slice, .raw = job.raw, .precision = job.precision};
}

std::size_t bytes_in(std::size_t count, chunkrun_type type) {
  if (std::cmp_greater(count, max_grid_cells))
    throw UsageError(fmt::format("{} cells are more than an array can have.", count));
  return count * static_cast<std::size_t>(size_of(from_c(type)));
}

Attributes attributes_of(const chunkrun_store* store, const char* owner) {
  return store_of(store)->attributes(required(owner, "the owner"));
}

}  // namespace

chunkrun_status chunkrun_store_create(const char* path, const chunkrun_options* options,
                                      chunkrun_store** store) {
  return guarded([&] {
    chunkrun_store*& made = cleared(store);
    const Options given = options_for(for_new_store, options);
    made = handle_for(
        create_store(required(path, "the path"), given.job.format, store_options(given)));
  });
}

chunkrun_status chunkrun_store_open(const char* path, int writes, const chunkrun_options* options,
                                    chunkrun_store** store) {
  return guarded([&] {
    chunkrun_store*& made = cleared(store);
    made = handle_for(open_store(required(path, "the path"),
                                 writes != 0 ? Access::write : Access::read,
                                 store_options(options_for(for_store, options))));
  });
}

chunkrun_status chunkrun_store_commit(chunkrun_store* store) {
  return guarded([&] { store_of(store)->commit(); });
}

chunkrun_status chunkrun_store_discard(chunkrun_store* store) {
  return guarded([&] { store_of(store)->discard(); });
}

chunkrun_status chunkrun_store_free(chunkrun_store* store) {
  return guarded([&] { free_handle(Kind::store, store); });
}

chunkrun_status chunkrun_store_array_names(const chunkrun_store* store, chunkrun_names* names) {
  return guarded([&] {
    chunkrun_names& lent = cleared(names);
    lent = lend(store_of(store)->arrays());
  });
}

chunkrun_status chunkrun_store_describe(const chunkrun_store* store, const char* name,
                                        chunkrun_array* array) {
  return guarded([&] {
    chunkrun_array& described = cleared(array);
    const Place place = place_of(store, name);
    const GridInfo info = place.store->describe(place.name);
    described = {to_c(info.type), checked_axes(info.sides.size())};
    std::ranges::copy(info.sides, described.sides);
    std::ranges::copy(info.chunk, described.chunk);
  });
}

chunkrun_status chunkrun_store_add(chunkrun_store* store, const char* name,
                                   const chunkrun_array* array, const char* const* dimensions,
                                   const chunkrun_options* options) {
  return guarded([&] {
    const Place place = place_of(store, name);
    const std::size_t axes = checked_axes(required(array, "the array")->axes);
    const Job job = options_for(for_array, options).job;
    require_outputs(job, {place.name});
    ArrayOptions added{.sides = {array->sides, array->sides + axes},
                       .type = from_c(array->type),
                       .nodata = stored_as(job, place.name).nodata,
                       .compression = job.compression,
                       .chunk = {array->chunk, array->chunk + axes}};
    if (added.chunk == std::vector<std::int64_t>(axes, 0)) added.chunk.clear();
    for (const char* dimension : std::span(dimensions, dimensions == nullptr ? 0 : axes))
      added.dimensions.emplace_back(required(dimension, "a dimension's name"));
    place.store->add(place.name, added);
  });
}

chunkrun_status chunkrun_store_remove(chunkrun_store* store, const char* name) {
  return guarded([&] {
    const Place place = place_of(store, name);
    place.store->remove(place.name);
  });
}

chunkrun_status chunkrun_store_read(const chunkrun_store* store, const char* name,
                                    const chunkrun_slab* slab, chunkrun_type type, void* cells,
                                    size_t count) {
  return guarded([&] {
    const Place place = place_of(store, name, slab);
    place.store->read(place.name, place.slice,
                      array_at(static_cast<std::byte*>(cells), bytes_in(count, type), "the cells"),
                      from_c(type));
  });
}

chunkrun_status chunkrun_store_write(chunkrun_store* store, const char* name,
                                     const chunkrun_slab* slab, chunkrun_type type,
                                     const void* cells, size_t count) {
  return guarded([&] {
    const Place place = place_of(store, name, slab);
    place.store->write(
        place.name, place.slice,
        array_at(static_cast<const std::byte*>(cells), bytes_in(count, type), "the cells"),
        from_c(type));
  });
}

chunkrun_status chunkrun_store_attach(chunkrun_store* store, const char* name,
                                      const chunkrun_slab* slab, chunkrun_manager* manager,
                                      const chunkrun_options* options, chunkrun_grid** grid) {
  return guarded([&] {
    chunkrun_grid*& made = cleared(grid);
    const std::shared_ptr<ChunkManager> owner = manager_of(manager);
    const Place place = place_of(store, name, slab);
    made = handle_once_made(place.store->attach(*owner, place.name, grid_options(place, options)),
                            manager);
  });
}

chunkrun_status chunkrun_store_write_grid(chunkrun_store* store, const char* name,
                                          const chunkrun_slab* slab, const chunkrun_grid* grid,
                                          const chunkrun_options* options) {
  return guarded([&] {
    const Place place = place_of(store, name, slab);
    place.store->write(place.name, grid_of(grid), grid_options(place, options));
  });
}

chunkrun_status chunkrun_store_get_text(const chunkrun_store* store, const char* owner,
                                        const char* name, const char** text) {
  return guarded([&] {
    const char*& lent = cleared(text);
    const Attributes attributes = attributes_of(store, owner);
    lent = lend({text_in(attributes, required(name, "the name"))}).names[0];
  });
}

chunkrun_status chunkrun_store_set_text(chunkrun_store* store, const char* owner, const char* name,
                                        const char* text) {
  return guarded([&] {
    store_of(store)->set_attribute(
        required(owner, "the owner"),
        {required(name, "the name"), std::string(required(text, "the text"))});
  });
}

chunkrun_status chunkrun_store_get_numbers(const chunkrun_store* store, const char* owner,
                                           const char* name, const double** values, size_t* count) {
  return guarded([&] {
    const double*& first = cleared(values);
    std::size_t& length = cleared(count);
    const Attributes attributes = attributes_of(store, owner);
    const std::vector<long double> numbers = numbers_in(attributes, required(name, "the name"));
    const std::span<const double> lent = lend(std::vector<double>(numbers.begin(), numbers.end()));
    first = lent.data();
    length = lent.size();
  });
}

chunkrun_status chunkrun_store_set_numbers(chunkrun_store* store, const char* owner,
                                           const char* name, const double* values, size_t count) {
  return guarded([&] {
    const auto bytes = std::as_bytes(array_at(values, count, "the values"));
    const Numbers numbers{ElementType::float64, {bytes.begin(), bytes.end()}};
    store_of(store)->set_attribute(required(owner, "the owner"),
                                   {required(name, "the name"), numbers});
  });
}

chunkrun_status chunkrun_store_remove_attribute(chunkrun_store* store, const char* owner,
                                                const char* name) {
  return guarded([&] {
    store_of(store)->remove_attribute(required(owner, "the owner"), required(name, "the name"));
  });
}
