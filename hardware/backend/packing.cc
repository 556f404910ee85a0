#include "hardware/backend/packing.h"

namespace seqct {
namespace {

using nlohmann::json;

// The library's reader recurses, so nesting would otherwise overflow the stack.
class ShallowBuilder : public nlohmann::detail::json_sax_dom_parser<json> {
 public:
  using json_sax_dom_parser::json_sax_dom_parser;

  bool start_object(size_t size) { return descend() && json_sax_dom_parser::start_object(size); }
  bool start_array(size_t size) { return descend() && json_sax_dom_parser::start_array(size); }
  bool end_object() { return --depth_, json_sax_dom_parser::end_object(); }
  bool end_array() { return --depth_, json_sax_dom_parser::end_array(); }

 private:
  static constexpr int kDeepest = 32;

  bool descend() { return ++depth_ <= kDeepest; }

  int depth_ = 0;
};

}  // namespace

json parse_message(std::span<const uint8_t> bytes) {
  json message;
  ShallowBuilder builder(message);
  if (!json::sax_parse(bytes.begin(), bytes.end(), &builder, json::input_format_t::msgpack)) {
    throw std::invalid_argument("damaged data: it is nested too deeply");
  }
  return message;
}

// A value of the wrong type is left for the reader to refuse.
void require_known_keys(const json& message, const Shape& shape) {
  using enum Shape::Kind;
  if (shape.kind == kPlain || !message.is_structured()) return;
  if (shape.kind == kOptional) return require_known_keys(message, *shape.parts[0].shape);
  size_t index = 0;
  for (auto item = message.begin(); item != message.end(); ++item, ++index) {
    const Shape::Part* part = shape.parts.data();
    if (shape.kind == kTuple) {
      if (index >= shape.parts.size()) throw std::invalid_argument("too many arguments");
      part += index;
    } else if (shape.kind == kRecord) {
      part = &find_named(shape.parts, item.key(), "key of " + shape.annotation);
    }
    require_known_keys(*item, *part->shape);
  }
}

}  // namespace seqct
