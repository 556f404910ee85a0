#include "hardware/backend/core_config.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <functional>

namespace seqct {
namespace {

// The limits are what both backends can build.
constexpr uint32_t kWidest = 12, kMostEntries = 4096, kMostUnits = 16, kSlowest = 1000;
constexpr uint32_t kLargestCache = 64 << 20, kMostWays = 64;
// The architectural registers, and room for one instruction's microcode.
constexpr uint32_t kFewestRegisters = 96;

struct Field {
  std::string name;
  std::string description;
  uint32_t value;
  std::function<void(uint32_t)> set;
  uint32_t least, most;
  std::vector<std::string_view> words;  // If it is not a number: the names of its values, from 0.
  bool power_of_two = false;
  bool embedded_only = false;

  std::string text() const {
    return value < words.size() ? std::string(words[value]) : std::to_string(value);
  }
  bool allows(uint32_t number) const {
    return number >= least && number <= most && (!power_of_two || std::has_single_bit(number));
  }
  std::string allowed() const {
    std::string list;
    for (std::string_view word : words) list += (list.empty() ? "" : " or ") + std::string(word);
    if (!list.empty()) return list;
    return (power_of_two ? "a power of two from " : "") + std::to_string(least) + " to " +
           std::to_string(most);
  }
  [[noreturn]] void refuse(const std::string& given) const {
    throw std::invalid_argument("the core's " + name + " must be " + allowed() + ", not " + given);
  }
};

// They refer to `c`.
std::vector<Field> fields_of(CoreConfig& c) {
  std::vector<Field> fields;
  const auto number = [&]<typename T>(std::string name, T& field, uint32_t least, uint32_t most,
                                      std::string description) -> Field& {
    const auto set = [&field](uint32_t value) { field = static_cast<T>(value); };
    fields.push_back({name, description, static_cast<uint32_t>(field), set, least, most});
    return fields.back();
  };
  const auto flag = [&](std::string name, bool& field, std::string description) -> Field& {
    number(name, field, 0, 1, description).words = {"false", "true"};
    return fields.back();
  };
  const auto cache = [&](std::string name, CacheConfig& cache, std::string what) {
    number(name + ".bytes", cache.bytes, kLineSize, kLargestCache, "Size of the " + what);
    number(name + ".associativity", cache.associativity, 1, kMostWays, "Ways of the " + what);
    number(name + ".latency", cache.latency, 1, kSlowest, "Cycles to look in the " + what);
  };
  const auto unit = [&](std::string name, UnitConfig& unit, std::string what) {
    number(name + ".count", unit.count, 1, kMostUnits, "Units for " + what);
    number(name + ".latency", unit.latency, 1, kSlowest, "Cycles for " + what);
    flag(name + ".pipelined", unit.pipelined, "Whether such a unit is free again after one cycle");
  };

  number("width", c.width, 1, kWidest, "Micro-operations fetched, dispatched, committed a cycle");
  number("rob_entries", c.rob_entries, 8, kMostEntries, "Size of the reorder buffer");
  number("issue_queue_entries", c.issue_queue_entries, 8, kMostEntries, "Size of the issue queue");
  number("load_queue_entries", c.load_queue_entries, 4, kMostEntries, "Loads in flight");
  number("store_queue_entries", c.store_queue_entries, 4, kMostEntries, "Stores in flight");
  number("integer_registers", c.integer_registers, kFewestRegisters, kMostEntries,
         "Physical integer registers");
  number("vector_registers", c.vector_registers, kFewestRegisters, kMostEntries,
         "Physical vector registers, of 64 bits");
  number("mshrs", c.mshrs, 1, kMostEntries, "Misses that the L1 data cache has outstanding");
  flag("l1d.blocks", c.l1d_blocks, "Whether hits wait too while every MSHR is taken, as on gem5")
      .embedded_only = true;
  number("btu.entries", c.btu.entries, 1, kMostEntries, "Branches that the BTU holds");
  number("btu.associativity", c.btu.associativity, 1, kMostEntries, "Ways of the BTU");
  cache("l1d", c.l1d, "L1 data cache");
  cache("l1i", c.l1i, "L1 instruction cache");
  cache("l2", c.l2, "L2 cache");
  cache("l3", c.l3, "L3 cache");
  number("dram_nanoseconds", c.dram_nanoseconds, 1, kSlowest, "Latency of memory");
  number("gigahertz", c.gigahertz, 1, 10, "The clock, which turns that into cycles");
  number("fetch_to_dispatch", c.fetch_to_dispatch, 5, 32, "Depth of the front end, in cycles");
  number("fetch_to_decode", c.fetch_to_decode, 1, 32, "Cycles until decode knows a direct target");
  unit("integer", c.integer, "integer arithmetic and branches");
  unit("multiplier", c.multiplier, "multiplication");
  number("divider.count", c.divider.count, 1, kMostUnits, "Dividers, which are not pipelined");
  number("divider.latency", c.divider.latency, 1, kSlowest,
         "Cycles for a division, plus one for every four bits of the quotient")
      .embedded_only = true;
  unit("vector", c.vector, "vector logic and addition");
  unit("floating", c.floating, "floating point and vector multiplication");
  number("load_ports", c.load_ports, 1, kMostUnits, "Loads that issue in a cycle");
  number("store_ports", c.store_ports, 1, kMostUnits, "Stores that issue in a cycle");
  number("tlb_entries", c.tlb_entries, 4, kMostEntries, "Pages in each TLB").power_of_two = true;
  number("page_walk_latency", c.page_walk_latency, 0, kSlowest, "Cycles for a miss in a TLB")
      .embedded_only = true;
  number("btb_entries", c.btb_entries, 1, 1 << 16, "Size of the BTB").power_of_two = true;
  number("btb_tag_bits", c.btb_tag_bits, 1, 32, "Bits that tell branches apart in the BTB");
  number("prefetcher", c.prefetcher, 0, static_cast<uint32_t>(Prefetching::kStride),
         "Of the L1 data cache. It stays within a page")
      .words = {name_of(Prefetching::kNone), name_of(Prefetching::kNextLine),
                name_of(Prefetching::kStride)};
  flag("straight_line", c.straight_line,
       "Whether fetch runs straight past a predicted return or indirect jump");
  flag("ssbd", c.ssbd, "Whether loads wait for every older store, under any design");
  flag("wrong_paths_train", c.wrong_paths_train,
       "Whether they train the memory dependence predictor")
      .embedded_only = true;
  flag("l1i.perfect", c.l1i_perfect, "Whether every fetch hits").embedded_only = true;
  flag("instant_undo", c.instant_undo, "Whether a design undoes a fill in no time").embedded_only =
      true;
  return fields;
}

uint32_t parse(const Field& field, const std::string& text) {
  uint32_t value = std::ranges::find(field.words, text) - field.words.begin();
  if (field.words.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size()) field.refuse("'" + text + "'");
  }
  if (!field.allows(value)) field.refuse("'" + text + "'");
  return value;
}

void validate(const std::string& name, const CacheConfig& cache) {
  const uint32_t set_bytes = cache.associativity * kLineSize;
  if (cache.bytes % set_bytes == 0 && std::has_single_bit(cache.bytes / set_bytes)) return;
  throw std::invalid_argument("the core's " + name + ".bytes must be a power of two times " +
                              std::to_string(set_bytes) + ", which its " +
                              std::to_string(cache.associativity) + " ways take, not " +
                              std::to_string(cache.bytes));
}

}  // namespace

CoreConfig CoreConfig::small() {
  CoreConfig config;
  config.rob_entries = 48;
  config.mshrs = 2;
  config.l1d_blocks = true;
  config.btu = {.entries = 2, .associativity = 2};
  config.l1d.bytes = config.l1i.bytes = 1 << 10;
  config.l1d.associativity = config.l1i.associativity = 2;
  config.multiplier.pipelined = false;
  return config;
}

std::vector<CoreParameter> parameters_of(const CoreConfig& config) {
  CoreConfig copy = config;
  std::vector<CoreParameter> parameters;
  for (const Field& field : fields_of(copy)) {
    parameters.push_back(
        {field.name, field.description, field.text(), field.allowed(), field.embedded_only});
  }
  return parameters;
}

CoreConfig with_parameters(CoreConfig config, const std::map<std::string, std::string>& values) {
  const std::vector<Field> fields = fields_of(config);
  for (const auto& [name, text] : values) {
    const Field& field = find_named(fields, name, "parameter of the core");
    field.set(parse(field, text));
  }
  if (values.contains("btu.entries") && !values.contains("btu.associativity")) {
    config.btu.associativity = config.btu.entries;
  }
  validate(config);
  return config;
}

void validate(const CoreConfig& config) {
  CoreConfig copy = config;
  for (const Field& field : fields_of(copy)) {
    if (!field.allows(field.value)) field.refuse(field.text());
  }
  validate("l1d", config.l1d);
  validate("l1i", config.l1i);
  validate("l2", config.l2);
  validate("l3", config.l3);
  if (config.btu.entries % config.btu.associativity) {
    throw std::invalid_argument("the BTU's entries must be a multiple of its ways");
  }
}

}  // namespace seqct
