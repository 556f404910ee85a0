// The Python extension. Arguments and results are MessagePack, which the generated calls.py hides.
#include <nanobind/nanobind.h>

#include "harness/engine/api.h"
#include "harness/relational/messages.h"

namespace seqct {
namespace {

namespace nb = nanobind;

std::span<const uint8_t> view(const nb::bytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

}  // namespace

NB_MODULE(_engine, module) {
  static Api api;
  add_catalogue_calls(api);
  add_campaign_calls(api);
  add_check_calls(api);
  add_measure_calls(api);
  nb::class_<Tester>(module, "Tester").def("__init__", [](Tester* self, const nb::bytes& settings) {
    new (self) Tester(unpack<Settings>(view(settings), &shape_of<Settings>()));
  });
  module.def("schema", [] { return nb::str(api.schema().c_str()); });
  module.def(
      "call",
      [](const char* name, Tester* tester, const nb::bytes& arguments) {
        const Bytes result = api.call(name, tester, view(arguments));
        return nb::bytes(result.data(), result.size());
      },
      nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace seqct
