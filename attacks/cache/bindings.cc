// shared_cache.h for Python. _shared_cache.pyi has the types.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "attacks/cache/shared_cache.h"

namespace seqct {

namespace nb = nanobind;

NB_MODULE(_shared_cache, module) {
  nb::class_<Sharing>(module, "Sharing")
      .def_ro("name", &Sharing::name)
      .def_ro("description", &Sharing::description)
      .def_static("all", [] { return std::vector(Sharing::all().begin(), Sharing::all().end()); });
  nb::class_<Level>(module, "Level").def(nb::init<size_t, size_t, Cycle>());
  nb::class_<Range>(module, "Range").def(nb::init<Address, Address>());
  nb::class_<Noise>(module, "Noise").def(nb::init<std::vector<Range>, uint64_t, uint64_t>());
  module.def("prime_and_probe", prime_and_probe);
}

}  // namespace seqct
