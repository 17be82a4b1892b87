#include "keywords.hpp"
#include "labels.hpp"
#include "module.hpp"

namespace chunkrun::python {
namespace {

using Sides = std::vector<std::int64_t>;
using Block = CallerArray::Block;

CallerArray array_in_memory(nb::handle owner, std::uintptr_t address, const std::string& type,
                            Sides sides, Sides strides) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives its address as a number.
  CallerArray array = array_at(reinterpret_cast<void*>(address), parse_element_type(type),
                               std::move(sides), std::move(strides));
  const Reference kept = reference_to(owner);
  array.read = [kept, read = array.read](const Block& block, void* cells) { read(block, cells); };
  array.write = [kept, write = array.write](const Block& block, const void* cells) {
    write(block, cells);
  };
  return array;
}

nb::tuple key_of(const Block& block) {
  nb::list slices;
  for (const AxisRange& range : block) {
    slices.append(nb::slice(nb::int_(range.start), nb::int_(range.at(range.count - 1) + 1),
                            nb::int_(range.step)));
  }
  return nb::tuple(slices);
}

std::int64_t bytes_in(const Block& block, ElementType type) {
  std::int64_t bytes = size_of(type);
  for (const AxisRange& range : block) bytes *= range.count;
  return bytes;
}

// Cells are copied both ways, since Python code could keep a view of memory that the library frees.
CallerArray array_by_slices(nb::handle blocks, const std::string& type_name, Sides sides,
                            Sides chunk) {
  const ElementType type = parse_element_type(type_name);
  const Reference kept = reference_to(blocks);
  const auto read = [=](const Block& block, void* cells) {
    with_gil([&] {
      const nb::object got = nb::handle(kept.get()).attr("read")(key_of(block));
      Py_buffer view;
      if (PyObject_GetBuffer(got.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
      const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
      if (PyBuffer_ToContiguous(cells, &view, bytes_in(block, type), 'C') != 0)
        throw nb::python_error();
    });
  };
  const auto write = [=](const Block& block, const void* cells) {
    with_gil([&] {
      nb::handle(kept.get())
          .attr("write")(key_of(block),
                         nb::bytearray(cells, static_cast<std::size_t>(bytes_in(block, type))));
    });
  };
  return {std::move(sides), type, std::move(chunk), read, write};
}

DatasetSpec output_to_python(const std::string& field, nb::handle output, const Call& call) {
  return output_to_array(
      field, [kept = reference_to(output), stop = call.token()](const OutputLayout& layout) {
        CallerArray array = with_gil([&] {
          return nb::cast<CallerArray>(
              nb::handle(kept.get())
                  .attr("begin")(layout.name, layout.sides, std::string(name_of(layout.type)),
                                 json_of(layout.nodata.value_or(NAN)), layout.growing_axis,
                                 to_python(layout.metadata)));
        });
        // After an interrupt, Python may have gone on while a compiler holds this job up.
        array.write = [stop, write = array.write](const Block& block, const void* cells) {
          if (stop.stop_requested()) throw Cancelled();
          write(block, cells);
        };
        array.truncate = [kept](std::int64_t length) {
          with_gil([&] { nb::handle(kept.get()).attr("truncate")(length); });
        };
        return array;
      });
}

// The field is given apart, so an equals sign in the text is part of a name.
DatasetSpec spec_in_file(const std::string& field, nb::handle text) {
  DatasetSpec spec = DatasetSpec::parse("u=" + text_of(text));
  spec.field = field;
  return spec;
}

}  // namespace

void bind_arrays(nb::module_& module) {
  using Spec = Owned<DatasetSpec>;
  nb::class_<CallerArray>(module, "Array")
      .def("lies_in", [](CallerArray& self, nb::handle path) { self.files = {text_of(path)}; })
      .def("set_nodata",
           [](CallerArray& self, nb::handle value) { self.nodata = number_of(value); });
  module.def("array_in_memory", array_in_memory);
  module.def("array_by_slices", array_by_slices);

  const nb::class_<Spec> spec(module, "Spec");
  module.def("spec_in_file", [](const std::string& field, nb::handle text) {
    return Spec(spec_in_file(field, text));
  });
  module.def(
      "input_from_array",
      [](const std::string& field, const CallerArray& cells, nb::handle labels) {
        return Spec(input_from_array(field, cells, metadata_from(labels)));
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("output_to_array", [](const std::string& field, nb::handle output, const Call& call) {
    return Spec(output_to_python(field, output, call));
  });
}

}  // namespace chunkrun::python
