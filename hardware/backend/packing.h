// How values cross to Python and to a gem5 process: as MessagePack maps, by field name.
#pragma once

#include <nlohmann/json.hpp>
#include <span>

#include "hardware/backend/shape.h"

template <>
struct nlohmann::adl_serializer<seqct::Bytes> {
  static void to_json(json& out, const seqct::Bytes& bytes) { out = json::binary(bytes); }
  static void from_json(const json& in, seqct::Bytes& bytes) { bytes = in.get_binary(); }
};

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

// Lists the fields of a message that is only ever written.
#define SEQCT_RESULT(Type, ...)                                                              \
  template <std::same_as<nlohmann::json> Json>                                               \
  void to_json(Json& out, const Type& in) {                                                  \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SEQCT_WRITE_FIELD, __VA_ARGS__))                \
  }                                                                                          \
  template <std::same_as<Type> Record>                                                       \
  ::seqct::Shape describe(::seqct::Describing, const Record*) {                              \
    return {::seqct::Shape::Kind::kRecord,                                                   \
            #Type,                                                                           \
            {NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SEQCT_DESCRIBE_FIELD, __VA_ARGS__))}}; \
  }

// And of one that is read too. A field that it leaves out keeps its default. A type that has a
// `validate` must pass it.
#define SEQCT_FIELDS(Type, ...)                                              \
  SEQCT_RESULT(Type, __VA_ARGS__)                                            \
  template <std::same_as<nlohmann::json> Json, std::same_as<Type> Record>    \
  void from_json(const Json& in, Record& out) {                              \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SEQCT_READ_FIELD, __VA_ARGS__)) \
    if constexpr (requires { validate(out); }) validate(out);                \
  }
#define SEQCT_WRITE_FIELD(name) out[#name] = in.name;
#define SEQCT_DESCRIBE_FIELD(name) {#name, &::seqct::shape_of<decltype(Record::name)>()},
#define SEQCT_READ_FIELD(name) read_field(in, #name, out.name);

// An enumeration travels by name. The argument lists each enumerator with its name.
#define SEQCT_ENUM(Enum, ...)                                        \
  inline const ::seqct::Names<Enum>& names_of(Enum) {                \
    static const ::seqct::Names<Enum> names = __VA_ARGS__;           \
    return names;                                                    \
  }                                                                  \
  inline void to_json(nlohmann::json& out, Enum value) {             \
    out = ::seqct::name_in(names_of(value), value);                  \
  }                                                                  \
  inline void from_json(const nlohmann::json& in, Enum& value) {     \
    value = ::seqct::value_in(names_of(value), in);                  \
  }                                                                  \
  inline ::seqct::Shape describe(::seqct::Describing, const Enum*) { \
    return ::seqct::literal_of(names_of(Enum{}));                    \
  }

// For one that has a `name_of`. `last` is its last enumerator.
#define SEQCT_NAMED(Enum, last) SEQCT_ENUM(Enum, ::seqct::names_up_to(Enum::last))

namespace seqct {

template <typename Enum>
using Names = std::vector<std::pair<Enum, std::string_view>>;

template <typename Enum>
Names<Enum> names_up_to(Enum last) {
  Names<Enum> names;
  for (int number = 0; number <= static_cast<int>(last); ++number) {
    names.emplace_back(static_cast<Enum>(number), name_of(static_cast<Enum>(number)));
  }
  return names;
}

template <typename Enum>
std::string_view name_in(const Names<Enum>& names, Enum value) {
  for (const auto& [each, name] : names) {
    if (each == value) return name;
  }
  throw std::logic_error("an enumerator has no name");
}

// The first one if none has that name, which `read_field` notices.
template <typename Enum>
Enum value_in(const Names<Enum>& names, const nlohmann::json& name) {
  for (const auto& [value, each] : names) {
    if (name.is_string() && name.get_ref<const std::string&>() == each) return value;
  }
  return names[0].first;
}

template <typename Enum>
Shape literal_of(const Names<Enum>& names) {
  std::string list;
  for (const auto& [value, name] : names) list += "\"" + std::string(name) + "\", ";
  return {Shape::Kind::kPlain, "Literal[" + list + "]"};
}

template <typename T>
void from_json(const nlohmann::json& in, Stored<T>& stored) {
  in.get_to(stored.value);
}

template <typename T>
void read_field(const nlohmann::json& in, const char* name, T& field) {
  const auto& map = in.get_ref<const nlohmann::json::object_t&>();
  const auto found = map.find(name);
  if (found == map.end()) return;
  field = found->second.get<T>();
  // The library truncates a number that does not fit.
  if constexpr (std::is_scalar_v<T>) {
    if (nlohmann::json(field) != found->second) {
      throw std::invalid_argument(std::string("'") + name + "' has a value that it cannot hold");
    }
  }
}

template <typename T>
Bytes pack(const T& value) {
  return nlohmann::json::to_msgpack(nlohmann::json(value));
}

nlohmann::json parse_message(std::span<const uint8_t> bytes);

// Throws std::invalid_argument if `message` has a key that `shape` lacks.
void require_known_keys(const nlohmann::json& message, const Shape& shape);

// Throws std::invalid_argument unless `bytes` hold a valid T. With `shape`, which is T's, an
// unknown key is invalid too.
template <typename T>
T unpack(std::span<const uint8_t> bytes, const Shape* shape = nullptr) {
  try {
    const nlohmann::json message = parse_message(bytes);
    if (shape) require_known_keys(message, *shape);
    return message.get<T>();
  } catch (const nlohmann::json::exception& error) {
    throw std::invalid_argument(std::string("damaged data: ") + error.what());
  }
}

}  // namespace seqct
