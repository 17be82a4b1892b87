#include <fmt/format.h>
#include <zstd.h>

#include <chunkrun/io/input_dataset.hpp>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/other_tools.hpp"

namespace chunkrun::test::io_input {
namespace {

InputOptions sliced(std::string_view slice) {
  return {.slice = Slice::parse(slice)};
}

// Every 2D slice, one after another.
std::vector<double> cells_of(const InputDataset& input, ElementType type = ElementType::float64) {
  std::vector<double> cells;
  for (std::int64_t slice = 0; slice < input.slice_count(); ++slice) {
    const Array array = read_all(*input.source(type, slice));
    cells.insert(cells.end(), array.cells.begin(), array.cells.end());
  }
  return cells;
}

// As NumPy's tofile() wrote them.
std::vector<double> doubles_in(const fs::path& file) {
  const std::string bytes = read_file(file);
  std::vector<double> cells(bytes.size() / sizeof(double));
  std::memcpy(cells.data(), bytes.data(), bytes.size());
  return cells;
}

std::string difference(const std::vector<double>& actual, const std::vector<double>& expected) {
  return test::difference(Array{{1, std::ssize(actual)}, actual},
                          Array{{1, std::ssize(expected)}, expected});
}

std::string refusal_of(const fs::path& file, const std::string& dataset = {},
                       const InputOptions& options = {}) {
  return message_of([&] { const InputDataset input(file, dataset, options); });
}

void shuffle_and_gzip(hid_t list) {
  H5Pset_shuffle(list);
  H5Pset_deflate(list, 1);
}

void declare_chunked(const fs::path& file, const std::vector<hsize_t>& sides,
                     const std::vector<hsize_t>& chunk,
                     const std::function<void(hid_t)>& configure = {}) {
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, static_cast<int>(chunk.size()), chunk.data());
  if (configure) configure(creation);
  declare_dataset(file, "grid", H5T_IEEE_F32LE, sides, creation);
}

void write_chunk(const fs::path& file, std::array<hsize_t, 2> origin, std::string_view bytes,
                 std::uint32_t skipped = 0) {
  const H5 id(H5Dopen2(H5(H5Fopen(file.c_str(), H5F_ACC_RDWR, H5P_DEFAULT)), "grid", H5P_DEFAULT));
  REQUIRE(H5Dwrite_chunk(id, H5P_DEFAULT, skipped, origin.data(), bytes.size(), bytes.data()) >= 0);
}

// Stacks the datasets called grid, which have one shape.
void write_virtual(const fs::path& file, const Words& sources, std::array<hsize_t, 2> part) {
  const std::vector<hsize_t> sides{part[0] * sources.size(), part[1]};
  const H5 whole(H5Screate_simple(2, sides.data(), nullptr));
  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  for (std::array<hsize_t, 2> start{}; const std::string& source : sources) {
    H5Sselect_hyperslab(whole, H5S_SELECT_SET, start.data(), nullptr, part.data(), nullptr);
    H5Pset_virtual(creation, whole, source.c_str(), "grid",
                   H5(H5Screate_simple(2, part.data(), nullptr)));
    start[0] += part[0];
  }
  declare_dataset(file, "grid", H5T_IEEE_F32LE, sides, creation);
}

}  // namespace

TEST_CASE("slices of every layout and format are NumPy's", "[io]") {
  if (!has_python()) return;
  const Words slices{"[...]",           "[1,2]",           "[:,:,5,::-1]", "[-1,::2,3:-4,-9:]",
                     "[::-1,1,::-3,:]", "[1:,:,::7,1::5]", "[:,3,:,4]",    "[...,36:,:1]"};
  const Scratch folder;
  run_python(folder, fmt::format("slices = {}", nlohmann::json(slices).dump()) + R"(
a = np.random.default_rng(1).integers(-900, 900, (3, 4, 37, 41))
a[2, :, 16:] = 0
for i, s in enumerate(slices):
    eval('a' + s).astype('f8').tofile(f'{i}.expected')
with h5py.File('a.h5', 'w') as f:
    f['contiguous'] = a.astype('>i4')
    f['half'] = a.astype('f2')
    c = (2, 3, 8, 16)
    f.create_dataset('plain', data=a, dtype='>f8', chunks=(2, 2, 37, 41))
    f.create_dataset('small', data=a, dtype='i2', chunks=(1, 1, 4, 4))
    f.create_dataset('gzip', data=a, dtype='>f4', chunks=c, compression='gzip', shuffle=True)
    f.create_dataset('lzf', data=a, dtype='i8', chunks=c, compression='lzf', shuffle=True, fletcher32=True)
    f.create_dataset('library', data=a, dtype='i4', chunks=c, compression='lzf', scaleoffset=0)
    sparse = f.create_dataset('sparse', a.shape, 'i2', chunks=(1, 3, 8, 16), compression='lzf')
    sparse[:2], sparse[2, :, :16] = a[:2], a[2, :, :16]
    layout = h5py.VirtualLayout(a.shape, 'i8')
    layout[...] = h5py.VirtualSource('.', 'lzf', a.shape)
    f.create_virtual_dataset('virtual', layout)
    f['soft'] = h5py.SoftLink('/gzip')
    f['external'] = h5py.ExternalLink('b.h5', '/plain')
with h5py.File('b.h5', 'w', userblock_size=512, libver='latest') as f:
    f.create_dataset('plain', data=a, dtype='f4', chunks=(2, 2, 37, 41), maxshape=(3, 4, None, 41))
for kind in ['CLASSIC', '64BIT_OFFSET', '64BIT_DATA']:
    with netCDF4.Dataset(kind + '.nc', 'w', format='NETCDF3_' + kind) as f:
        for name, size in zip('tzyx', [None, 4, 37, 41]):
            f.createDimension(name, size)
        f.createVariable('t', 'f8', 't')[:] = [1, 2, 3]
        f.createVariable('a', 'i2', tuple('tzyx'))[:] = a
)");
  Words specs{"CLASSIC.nc", "64BIT_OFFSET.nc", "64BIT_DATA.nc"};
  for (const char* name : {"contiguous", "half", "plain", "small", "gzip", "lzf", "library",
                           "sparse", "virtual", "soft", "external"})
    specs.push_back(fmt::format("a.h5:/{}", name));
  for (const std::string& text : specs) {
    for (std::size_t i = 0; i < slices.size(); ++i) {
      CAPTURE(text, slices[i]);
      const DatasetSpec spec = DatasetSpec::parse((folder / text).string() + slices[i]);
      const InputDataset input(spec.file, spec.dataset, {.slice = spec.slice});
      const std::vector<double> expected = doubles_in(folder / fmt::format("{}.expected", i));
      CHECK(difference(cells_of(input), expected) == "");
      CHECK(difference(cells_of(input, ElementType::float32), expected) == "");
    }
  }
  CHECK(read_series(folder / "CLASSIC.nc", "/t", Slice::parse("[::-1]")) ==
        std::vector<double>{3, 2, 1});
  CHECK_THAT(refusal_of(folder / "a.h5", "/gzip", sliced("[3]")), Contains("(3, 4, 37, 41)"));
  CHECK_THAT(refusal_of(folder / "a.h5", "/gzip", sliced("[0,0,0]")), Contains("leaves 1"));
  CHECK_THAT(message_of([&] { open_hdf5((folder / "a.h5:/gzip").string()); }),
             Contains("12 grids"));
  CHECK(open_hdf5((folder / "a.h5:/gzip[0,0,1:]").string())->shape() == Shape{36, 41});

  // libnetcdf would read zeros past the end.
  fs::resize_file(folder / "CLASSIC.nc", fs::file_size(folder / "CLASSIC.nc") - 4);
  CHECK_THAT(refusal_of(folder / "CLASSIC.nc"), Contains("truncated"));
  fs::resize_file(folder / "CLASSIC.nc", 30);
  CHECK_THAT(refusal_of(folder / "CLASSIC.nc"), Contains("header is damaged"));
}

TEST_CASE("libnetcdf is not loaded at the start", "[io]") {
  const Scratch folder;
  CHECK_THAT(run_chunkrun(folder, {}, {"LD_TRACE_LOADED_OBJECTS=1"}).out,
             Contains("libhdf5") && !Contains("libnetcdf"));
}

TEST_CASE("a paged run decodes each chunk once, whatever its shape", "[io][slow]") {
  const Shape shape{2400, 300};
  const Shape chunk =
      GENERATE_COPY(Shape{1, 300}, Shape{2400, 1}, shape, Shape{8, 8}, Shape{50, 30});
  const Scratch folder;
  const Array array = Array::random(shape, 2);
  write_dataset(folder / "in.h5", "grid", array, {.chunk = chunk, .configure = shuffle_and_gzip});
  const InputDataset input(folder / "in.h5");
  ChunkManager manager(on_test_device({.device_memory = 512 * kibibyte, .tile = Shape{64, 64}}));
  const Fields fields{{"u", manager.attach(input.source(ElementType::float32))}};
  const Stencil stencil("u = u[-1,0] + u[1,0] + u[0,-1] + u[0,1]");
  simulate(manager, stencil, fields, {.steps = 2}).get();
  CAPTURE(chunk.rows, chunk.cols);
  CHECK(input.chunks_decoded() ==
        ceil_div(shape.rows, chunk.rows) * ceil_div(shape.cols, chunk.cols));
  CHECK(test::difference(read_all(fields.at("u")),
                         run_on_device({}, stencil, {{"u", array}}, {.steps = 2}).fields["u"]) ==
        "");
}

TEST_CASE("a cache too small for a pass keeps within its bytes, and gives the same cells", "[io]") {
  const Scratch folder;
  const Array array = Array::random({300, 400}, 3);
  write_dataset(folder / "in.h5", "grid", array,
                {.chunk = Shape{300, 4}, .configure = shuffle_and_gzip});
  const InputDataset input(folder / "in.h5", "", {.most_cache_bytes = 32 * kibibyte});
  ChunkManager manager(on_test_device({.tile = Shape{64, 64}}));
  CHECK(test::difference(read_all(manager.attach(input.source(ElementType::float32))), array) ==
        "");
  CHECK(input.cache_bytes() <= 32 * kibibyte);
  CHECK(input.chunks_decoded() > 100);
}

TEST_CASE("with a scratch folder, no chunk is decoded more than three times", "[io]") {
  if (!has_python()) return;
  const auto [sides, chunk, count] = GENERATE(table<std::string, std::string, int>(
      {{"40, 32, 48", "40, 8, 8", 24}, {"1, 1200, 50", "1, 1200, 2", 25}}));
  const Scratch folder;
  run_python(folder, fmt::format("cells = np.arange(np.prod([{0}]), dtype='f4').reshape({0})\n"
                                 "h5py.File('a.h5', 'w').create_dataset('a', data=cells, "
                                 "chunks=({1}), shuffle=True, compression='gzip')",
                                 sides, chunk));
  const InputDataset input(folder / "a.h5", "",
                           {.most_cache_bytes = 32 * kibibyte, .scratch = fs::current_path()});
  ChunkManager manager(on_test_device({.tile = Shape{16, 50}}));
  std::vector<double> cells;
  for (std::int64_t slice = 0; slice < input.slice_count(); ++slice) {
    const Array array = read_all(manager.attach(input.source(ElementType::float32, slice)));
    cells.insert(cells.end(), array.cells.begin(), array.cells.end());
  }
  std::vector<double> expected(cells.size());
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(cells == expected);
  CHECK(input.chunks_decoded() <= 3 * count);
  CHECK(input.cache_bytes() <= 32 * kibibyte);
}

TEST_CASE("a chunk that spans slices is decoded once for all of them", "[io]") {
  if (!has_python()) return;
  const Scratch folder;
  run_python(folder,
             "h5py.File('a.h5', 'w').create_dataset('a', data=np.ones((6, 40, 40)), "
             "chunks=(3, 8, 8), compression='gzip')");
  const InputDataset input(folder / "a.h5");
  CHECK(cells_of(input) == std::vector<double>(6 * 40 * 40, 1));
  CHECK(input.chunks_decoded() == 2 * 5 * 5);
}

TEST_CASE("zstd chunks read with no plugin, and a damaged chunk is named", "[io]") {
  struct WithoutPlugins {
    WithoutPlugins() { H5PLset_loading_state(0); }
    ~WithoutPlugins() { H5PLset_loading_state(H5PL_ALL_PLUGIN); }
  } const without_plugins;
  const Scratch folder;
  const fs::path file = folder / "in.h5";
  declare_chunked(file, {2, 3}, {1, 3},
                  [](hid_t list) { H5Pset_filter(list, 32015, H5Z_FLAG_OPTIONAL, 0, nullptr); });
  const std::array<float, 3> row{1, 2.5, -3};
  const std::string_view plain(reinterpret_cast<const char*>(row.data()), sizeof row);
  std::string packed(100, '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 3));
  write_chunk(file, {0, 0}, packed);
  write_chunk(file, {1, 0}, plain, 1);
  write_virtual(folder / "virtual.h5", {"in.h5"}, {2, 3});
  for (const fs::path& path : {file, folder / "virtual.h5"})
    CHECK(cells_of(InputDataset(path)) == std::vector<double>{1, 2.5, -3, 1, 2.5, -3});

  write_chunk(file, {1, 0}, packed.substr(0, packed.size() - 2));
  CHECK_THAT(message_of<IoError>([&] { cells_of(InputDataset(file)); }),
             Contains("chunk at [1, 0]") && Contains("not valid zstd"));
  CHECK_THROWS_AS(cells_of(InputDataset(folder / "virtual.h5")), IoError);

  declare_chunked(folder / "sum.h5", {1, 3}, {1, 3}, H5Pset_fletcher32);
  write_chunk(folder / "sum.h5", {0, 0}, std::string(plain) + "oops");
  CHECK_THAT(message_of<IoError>([&] { cells_of(InputDataset(folder / "sum.h5")); }),
             Contains("checksum is wrong"));
}

TEST_CASE("missing and packed values are netCDF4-python's", "[io]") {
  if (!has_python()) return;
  const Scratch folder;
  run_python(folder, R"(
cases = [
    ('i1', -1, dict(_Unsigned='true', scale_factor=0.5, valid_range=np.int8([2, -6]))),
    ('i2', -1, dict(_Unsigned='true', add_offset=3.0)),
    ('i2', 7, dict(scale_factor=0.25, add_offset=-1.0, valid_min=np.int16(-20))),
    ('f4', None, dict(missing_value=np.float32([3, -4]), valid_max=np.float32(25))),
]
with netCDF4.Dataset('a.nc', 'w', format='NETCDF3_CLASSIC') as f:
    f.createDimension('y', 8), f.createDimension('x', 8)
    for i, (kind, fill, attributes) in enumerate(cases):
        v = f.createVariable(f'v{i}', kind, ('y', 'x'), fill_value=fill)
        v[:] = np.arange(-32, 32).reshape(8, 8)
        v.setncatts(attributes)
        v[:].astype('f8').filled(np.nan).tofile(f'v{i}')
)");
  for (const char* name : {"v0", "v1", "v2", "v3"}) {
    CAPTURE(name);
    CHECK(difference(cells_of(InputDataset(folder / "a.nc", name)), doubles_in(folder / name)) ==
          "");
    CHECK(cells_of(InputDataset(folder / "a.nc", name, {.raw = true})).front() == -32);
  }
}

TEST_CASE("cell sizes come from lengths or degrees, and follow the slice", "[io]") {
  if (!has_python()) return;
  const Scratch folder;
  run_python(folder, R"(
with netCDF4.Dataset('a.nc', 'w') as f:
    for name, units, values in [('y', 'km', [9, 7, 5]), ('x', 'm', [0, 30, 60, 90]),
                                ('lat', 'degrees_north', [0, 30, 60]), ('uneven', 'm', [0, 1, 5]),
                                ('lon', 'degrees_east', [178, 179, -180, -179]), ('t', 's', [0, 1, 2])]:
        f.createDimension(name, len(values))
        f.createVariable(name, 'f4', name).units = units
        f[name][:] = values
    for rows, cols in [('y', 'x'), ('lat', 'lon'), ('uneven', 'x'), ('t', 'x')]:
        f.createVariable(rows + '_grid', 'f4', (rows, cols))
)");
  const auto sizes = [&](const char* name, const char* slice = "[:]") {
    return InputDataset(folder / "a.nc", name, sliced(slice)).ground().cell_sizes;
  };
  using Values = std::vector<double>;
  CHECK(sizes("y_grid").value().dx == Values{30});
  CHECK(sizes("y_grid").value().dy == Values{-2000});
  CHECK(sizes("y_grid", "[::-1,::2]").value().dx == Values{60});
  CHECK(sizes("y_grid", "[::-1,::2]").value().dy == Values{2000});
  constexpr double degree = 111195.08;
  CHECK_THAT(sizes("lat_grid").value().dx,
             Catch::Matchers::Approx(Values{degree, degree * std::sqrt(0.75), degree / 2}));
  CHECK_THAT(sizes("lat_grid").value().dy, Catch::Matchers::Approx(Values{30 * degree}));
  CHECK(sizes("uneven_grid").value().dy == Values{1, 2.5, 4});
  CHECK_FALSE(sizes("t_grid"));
}

TEST_CASE("a missing virtual source or link target is named", "[io]") {
  const Scratch folder;
  const Words parts{"a.h5", "b.h5", "c.h5"};
  for (double value = 1; const std::string& part : parts)
    write_dataset(folder / part, "grid", Array::filled({1, 2}, value++));
  write_virtual(folder / "whole.h5", parts, {1, 2});
  H5Lcreate_external(
      "b.h5", "/grid",
      H5(H5Fcreate((folder / "link.h5").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)), "grid",
      H5P_DEFAULT, H5P_DEFAULT);
  CHECK(cells_of(InputDataset(folder / "whole.h5")) == std::vector<double>{1, 1, 2, 2, 3, 3});
  CHECK(cells_of(InputDataset(folder / "link.h5")) == std::vector<double>{2, 2});
  fs::remove(folder / "b.h5");
  for (const char* spec : {"whole.h5", "link.h5", "link.h5:/grid"}) {
    const Exit exit = run_chunkrun(folder, {"stats", spec});
    CHECK(exit.status == 2);
    CHECK_THAT(exit.err, Contains("'b.h5") && Contains("missing"));
  }
}

TEST_CASE("a tiny file that declares too much is refused before anything is read", "[io]") {
  const Scratch folder;
  constexpr hsize_t one = 1;
  declare_chunked(folder / "vast.h5", {one << 40, one << 40}, {8, 8});
  declare_dataset(folder / "wide.h5", "grid", H5T_IEEE_F32LE, {one << 24, one << 24});
  declare_chunked(folder / "crumbs.h5", {one << 20, one << 20}, {8, 8});
  declare_chunked(folder / "chunk.h5", {32000, 32000}, {32000, 32000}, shuffle_and_gzip);
  write_chunk(folder / "chunk.h5", {0, 0}, "tiny");
  write_virtual(folder / "virtual.h5", {"chunk.h5"}, {32000, 32000});
  const std::map<std::string, std::string> limits{{"vast.h5", "2^59"},
                                                  {"wide.h5", "2^40 in a grid"},
                                                  {"crumbs.h5", "2^28"},
                                                  {"chunk.h5", "h5repack"},
                                                  {"virtual.h5", "h5repack"}};
  for (const auto& [file, limit] : limits) {
    for (const Words& command : {Words{"run", "-o", "out.h5", "--stencil", "heat"}, Words{"stats"},
                                 Words{"plot", "-o", "out.png"}}) {
      const Exit exit = run_chunkrun(folder, command + Words{file});
      CAPTURE(file, command);
      CHECK(exit.status == 2);
      CHECK_THAT(exit.err, Contains(limit));
    }
  }
  CHECK(cells_of(InputDataset(folder / "crumbs.h5", "", sliced("[-1:,-2:]"))) ==
        std::vector<double>(2));

  declare_chunked(folder / "large.h5", {5000, 5000}, {5000, 5000}, shuffle_and_gzip);
  CHECK_THAT(refusal_of(folder / "large.h5", "", {.most_cache_bytes = mebibyte}),
             Contains("the host's budget"));
  CHECK(InputDataset(folder / "large.h5").cache_bytes() <= InputOptions().most_cache_bytes);
}

TEST_CASE("the command that a refusal gives converts the file", "[io][slow]") {
  if (!has_python() || !has_program("gdal_translate")) return;
  const Scratch folder;
  const auto [format, name] =
      GENERATE(table<std::string, std::string>({{"NumPy", "it's\n$x.npy"}, {"HDF4", "-old.hdf"}}));
  run_python(folder, "np.save('a.npy', np.float32([[1, 2], [3, 4]]))");
  write_file(folder / "a.asc",
             "ncols 2\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 5\n1 2\n3 4\n");
  if (format == "HDF4") output_of(folder, {"gdal_translate", "-of", "HDF4Image", "a.asc", "a.npy"});
  fs::rename(folder / "a.npy", folder / name);
  const Exit exit = run_chunkrun(folder, {"info", "--", name});
  CHECK(exit.status == 2);
  REQUIRE_THAT(exit.err, Contains(format) && Contains("Convert it with:\n"));
  output_of(folder,
            {"env", "PATH=/usr/bin:/bin", "bash", "-c", exit.err.substr(exit.err.find('\n'))});
  const fs::path converted = (folder / name).replace_extension(format == "NumPy" ? ".h5" : ".nc");
  CHECK(cells_of(InputDataset(converted)) == std::vector<double>{1, 2, 3, 4});
}

TEST_CASE("odd names and attributes break neither JSON nor the terminal", "[io][slow]") {
  if (!has_python()) return;
  const Scratch folder;
  const std::string name = "a=\"b\" 'c'\n\x1b[31m: [0] höhe";
  run_python(folder, fmt::format("name = {}", nlohmann::json(name).dump()) + R"(
with h5py.File(name, 'w') as f:
    f[name] = np.ones((2, 3))
    f[name].attrs['units'] = name
    f[name].attrs['long_name'] = np.bytes_(b'\xff\r\x07')
)");
  const std::string spec = fmt::format("{0}:/{0}[:,1:]", name);
  for (const Words& command : {Words{"info", name}, Words{"stats", spec}, Words{"diff", spec, spec},
                               Words{"plot", spec, "--force", "-o", name + ".png"},
                               Words{"generate", "--shape", "2", "--expr", "1", "--force", "-o",
                                     ("u=new " + name).append(":/").append(name)}}) {
    CAPTURE(command.front());
    const Exit text = run_chunkrun(folder, command);
    CHECK(text.status == 0);
    CHECK_THAT(text.out + text.err, !Contains("\x1b") && !Contains("'c'\n") && !Contains("\x07"));
    const auto report = nlohmann::json::parse(run_chunkrun(folder, command + Words{"--json"}).out);
    if (command.front() == "info") CHECK(report.at("grids").at(0).at("units") == name);
    if (command.front() == "stats") CHECK(report.at("dataset") == fmt::format("/{}", name));
  }
  CHECK(InputDataset(folder / fmt::format("new {}", name)).dataset() == fmt::format("/{}", name));
  CHECK_THAT(run_chunkrun(folder, {"stats", name + ":/other"}).err,
             Contains("\\x1b[31m") && !Contains("\x1b"));
}

}  // namespace chunkrun::test::io_input
