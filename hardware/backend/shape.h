// What a message looks like, derived from its C++ type. Python's types are generated from this.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "machine/types.h"

namespace seqct {

struct Shape {
  enum class Kind { kPlain, kOptional, kList, kMap, kTuple, kRecord };
  struct Part {
    std::string name;  // Of a record's field.
    const Shape* shape;
  };

  Kind kind;
  std::string annotation;  // As Python writes the type.
  std::vector<Part> parts;
};

// What a user's file holds. Unlike in a request, a key that T does not have is passed over.
template <typename T>
struct Stored {
  T value;
};

template <typename T>
const Shape& shape_of() {
  // SEQCT_FIELDS and SEQCT_ENUM add overloads.
  static const Shape shape = describe(std::type_identity<Shape>{}, static_cast<const T*>(nullptr));
  return shape;
}

using Describing = std::type_identity<Shape>;

template <typename T>
  requires std::is_arithmetic_v<T> || std::is_enum_v<T>
Shape describe(Describing, const T*) {
  return {Shape::Kind::kPlain, std::is_same_v<T, bool>       ? "bool"
                               : std::is_floating_point_v<T> ? "float"
                                                             : "int"};
}

inline Shape describe(Describing, const std::string*) { return {Shape::Kind::kPlain, "str"}; }
inline Shape describe(Describing, const std::string_view*) { return {Shape::Kind::kPlain, "str"}; }
inline Shape describe(Describing, const Bytes*) { return {Shape::Kind::kPlain, "bytes"}; }

template <typename T>
Shape describe(Describing, const Stored<T>*) {
  return {Shape::Kind::kPlain, "object"};
}

inline Shape holding(Shape::Kind kind, const char* before, const Shape& item, const char* after) {
  return {kind, before + item.annotation + after, {{"", &item}}};
}

template <typename T>
Shape describe(Describing, const std::optional<T>*) {
  return holding(Shape::Kind::kOptional, "", shape_of<T>(), " | None");
}

template <typename T>
Shape describe(Describing, const std::vector<T>*) {
  return holding(Shape::Kind::kList, "list[", shape_of<T>(), "]");
}

template <typename T, size_t kSize>
Shape describe(Describing, const std::array<T, kSize>*) {
  return shape_of<std::vector<T>>();
}

template <typename T>
Shape describe(Describing, const std::map<std::string, T>*) {
  return holding(Shape::Kind::kMap, "dict[str, ", shape_of<T>(), "]");
}

// The arguments of a call.
template <typename... T>
Shape describe(Describing, const std::tuple<T...>*) {
  return {Shape::Kind::kTuple, "", {{"", &shape_of<T>()}...}};
}

}  // namespace seqct
