// The Python module that gem5's configuration scripts import.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "gem5-cassandra/plugin/server.h"

namespace seqct {
namespace {

namespace py = pybind11;

// gem5 owns its parameters and objects for ever.
template <typename T, typename... Bases>
using Class = py::class_<T, Bases..., std::unique_ptr<T, py::nodelete>>;

struct SteeredBtbParams : gem5::SimpleBTBParams {};

}  // namespace

PYBIND11_MODULE(_cassandra, module) {
  using Params = CassandraPredictorParams;
  Class<Params, gem5::LTAGEParams>(module, "CassandraPredictorParams")
      .def(py::init<>())
      .def(
          "create", [](const Params& params) { return new CassandraPredictor(params); },
          py::return_value_policy::reference)
      .def_readwrite("design", &Params::design)
      .def_readwrite("traces", &Params::traces)
      .def_readwrite("btu_entries", &Params::btu_entries)
      .def_readwrite("btu_associativity", &Params::btu_associativity)
      .def_readwrite("btu_latency", &Params::btu_latency)
      .def_readwrite("btu_cold_latency", &Params::btu_cold_latency)
      .def_readwrite("decode_latency", &Params::decode_latency)
      .def_readwrite("straight_line", &Params::straight_line)
      .def_readwrite("ssbd", &Params::ssbd);
  Class<CassandraPredictor, gem5::branch_prediction::LTAGE>(module, "CassandraPredictor",
                                                            py::multiple_inheritance())
      .def("attach", &CassandraPredictor::attach);

  Class<SteeredBtbParams, gem5::SimpleBTBParams>(module, "SteeredBtbParams")
      .def(py::init<>())
      .def(
          "create",
          [](const SteeredBtbParams& params) -> gem5::branch_prediction::SimpleBTB* {
            return new SteeredBtb(params);
          },
          py::return_value_policy::reference);

  module.def("serve", &serve);
}

}  // namespace seqct
