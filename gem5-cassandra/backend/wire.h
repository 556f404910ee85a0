// How values cross to Python and to a gem5 process: as MessagePack maps, by field name. Stored
// findings hold the same maps, so changing a name or an enumerator's value here changes their
// format (see docs/formats.md).
#pragma once

#include <nlohmann/json.hpp>

#include "gem5-cassandra/backend/backend.h"
#include "gem5-cassandra/backend/core_config.h"
#include "gem5-cassandra/traces/validation.h"
#include "machine/validation.h"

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

// A field that a message leaves out keeps its default. A type that has a `validate` must pass it.
#define SEQCT_FIELDS(Type, ...)                                                       \
  inline void to_json(nlohmann::json& nlohmann_json_j, const Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))          \
  }                                                                                   \
  inline void from_json(const nlohmann::json& in, Type& out) {                        \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SEQCT_READ_FIELD, __VA_ARGS__))          \
    [](const auto& value) {                                                           \
      if constexpr (requires { validate(value); }) validate(value);                   \
    }(out);                                                                           \
  }
#define SEQCT_READ_FIELD(name) read_field(in, #name, out.name);

namespace seqct {

template <typename T>
void read_field(const nlohmann::json& in, const char* name, T& field) {
  const auto& map = in.get_ref<const nlohmann::json::object_t&>();
  const auto found = map.find(name);
  if (found == map.end()) return;
  field = found->second.get<T>();
  // The library truncates a number that does not fit, and takes an unknown name for the first one.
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

// Throws std::invalid_argument unless `bytes` hold a valid T.
template <typename T>
T unpack(std::span<const uint8_t> bytes) {
  try {
    return parse_message(bytes).get<T>();
  } catch (const nlohmann::json::exception& error) {
    throw std::invalid_argument(std::string("damaged data: ") + error.what());
  }
}

NLOHMANN_JSON_SERIALIZE_ENUM(Secrecy, {{Secrecy::kSecret, "secret"},
                                       {Secrecy::kPublic, "public"},
                                       {Secrecy::kFree, "free"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Ending::Kind, {{Ending::Kind::kCrash, "crash"},
                                            {Ending::Kind::kFinished, "finished"},
                                            {Ending::Kind::kUnsupported, "unsupported"},
                                            {Ending::Kind::kFault, "fault"},
                                            {Ending::Kind::kTimeout, "timeout"}})

NLOHMANN_JSON_SERIALIZE_ENUM(StartState::Cached, {{StartState::Cached::kNothing, "nothing"},
                                                  {StartState::Cached::kCode, "code"},
                                                  {StartState::Cached::kSecrets, "secrets"},
                                                  {StartState::Cached::kSome, "some"},
                                                  {StartState::Cached::kEverything, "everything"}})
NLOHMANN_JSON_SERIALIZE_ENUM(StartState::Bias, {{StartState::Bias::kNotTaken, "not-taken"},
                                                {StartState::Bias::kTaken, "taken"},
                                                {StartState::Bias::kMixed, "mixed"}})

// An enumeration travels as what `name_of` calls it. `last` is its last enumerator.
#define SEQCT_NAMED(Enum, last)                                                  \
  inline void to_json(nlohmann::json& out, Enum value) { out = name_of(value); } \
  inline void from_json(const nlohmann::json& in, Enum& value) {                 \
    for (value = Enum::last; value != Enum{} && in != name_of(value);) {         \
      value = static_cast<Enum>(static_cast<int>(value) - 1);                    \
    }                                                                            \
  }

SEQCT_NAMED(Source, kLatency)
SEQCT_NAMED(Event::Kind, kEnd)
SEQCT_FIELDS(Speculation, source, origin)
SEQCT_FIELDS(Event, kind, level, address, cycle, pc, speculation)
SEQCT_FIELDS(Range, begin, end)
SEQCT_FIELDS(Region, range, writable, executable)
SEQCT_FIELDS(Contents, address, bytes)
SEQCT_FIELDS(Registers, general, vector, flags, fs_base, pc)
SEQCT_FIELDS(Slot, address, size, secrecy, in_register)
SEQCT_FIELDS(Heap, brk, mappings)
SEQCT_FIELDS(Program, regions, contents, registers, heap, exit, slots, crypto, instruction_limit,
             stop_after)
SEQCT_FIELDS(Injection, faulting, value)
SEQCT_FIELDS(Input, bytes, declassified, injection, secret_seed, public_seed)
SEQCT_FIELDS(Ending, kind, pc, detail)
SEQCT_FIELDS(Outcome, ending, instructions, digest)
SEQCT_FIELDS(PatternElement, offset, repetitions)
SEQCT_FIELDS(TraceElement, pattern_index, pattern_size, trace_counter)
SEQCT_FIELDS(EncodedTrace, patterns, elements, far_targets)
SEQCT_FIELDS(Hint, pc, mark, offset, trace, guarded, profiled_targets)
SEQCT_FIELDS(TraceSet, hints)
SEQCT_FIELDS(StartState, cached, bias, seed, interrupt_every, interrupts_flush_btu)
SEQCT_FIELDS(BtuConfig, entries, associativity)
SEQCT_FIELDS(CacheConfig, bytes, associativity, latency)
SEQCT_FIELDS(UnitConfig, count, latency)
SEQCT_FIELDS(CoreConfig, width, rob_entries, issue_queue_entries, load_queue_entries,
             store_queue_entries, integer_registers, vector_registers, mshrs, btu, l1d, l1i, l2, l3,
             dram_nanoseconds, gigahertz, fetch_to_dispatch, fetch_to_decode, integer, multiplier,
             divider, vector, floating, load_ports, store_ports, tlb_entries, page_walk_latency,
             btb_entries, btb_tag_bits, false_dependencies)
SEQCT_FIELDS(BranchCounters, crypto, replayed, replayed_wrongly, first_replayed_wrongly)
SEQCT_FIELDS(BtuCounters, hits, misses, evictions, refills, rollbacks)
SEQCT_FIELDS(Counters, cycles, squashes, predictor_lookups, branches, btu)

}  // namespace seqct
