#include "harness/engine/api.h"

namespace seqct {
namespace {

using nlohmann::json;

json annotations_of(const Shape& shape) {
  json parts = json::array();
  for (const Shape::Part& part : shape.parts)
    parts.push_back(json::array({part.name, part.shape->annotation}));
  return parts;
}

void collect_records(const Shape& shape, json& records) {
  if (shape.kind == Shape::Kind::kRecord) {
    const auto [entry, is_new] = records.emplace(shape.annotation, annotations_of(shape));
    if (*entry != annotations_of(shape))
      throw std::logic_error("two messages are called " + shape.annotation);
    if (!is_new) return;
  }
  for (const Shape::Part& part : shape.parts) collect_records(*part.shape, records);
}

}  // namespace

Bytes Api::call(std::string_view name, Tester* tester, std::span<const uint8_t> arguments) const {
  const Call& call = find_named(calls_, name, "call");
  if (call.is_method && !tester) throw std::logic_error(call.name + " needs a Tester");
  return call.run(tester, arguments);
}

std::string Api::schema() const {
  json records = json::object(), calls = json::array();
  for (const Call& call : calls_) {
    collect_records(*call.arguments, records);
    collect_records(*call.result, records);
    calls.push_back({{"name", call.name},
                     {"is_method", call.is_method},
                     {"arguments", annotations_of(*call.arguments)},
                     {"result", call.result->annotation}});
  }
  return json{{"records", records}, {"calls", calls}}.dump();
}

}  // namespace seqct
