#include "gem5-cassandra/backend/wire.h"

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

}  // namespace seqct
