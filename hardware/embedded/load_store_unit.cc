#include "hardware/embedded/load_store_unit.h"

namespace seqct {
namespace {

using Asking = MemoryRequest::Kind;

// From the cache's answer to the load's dependants.
constexpr int kLoadOverhead = 1;
// From a load's issue to its dependants, if a store in flight has its value.
constexpr int kForwardingLatency = 2;

// A flush or a prefetch neither reads nor writes.
bool belongs_to(const Access& access, bool store) {
  return (store ? access.writes : access.reads) || (!access.reads && !access.writes);
}

// Calls `visit(line, is a later one)` for each `unit` bytes that an access touches, from the
// `done`th on, until it returns false.
template <typename Accesses, typename Visit>
bool for_each_part(const Accesses& accesses, bool store, Address unit, uint8_t& done, Visit visit) {
  uint8_t index = 0;
  for (const Access& access : accesses) {
    if (!belongs_to(access, store)) continue;
    const Address last = (access.address + access.size - 1) & -unit;
    for (Address part = access.address & -unit;; part += unit) {
      if (index++ == done) {
        const bool later = part > access.address;
        if (!visit(later ? part : line_of(access.address), later)) return false;
        ++done;
      }
      if (part == last) break;
    }
  }
  return true;
}

}  // namespace

LoadStoreUnit::LoadStoreUnit(const CoreConfig& config, Frontend& frontend, Window& window,
                             Dataflow& dataflow, MemoryPort& memory)
    : config_(config),
      frontend_(frontend),
      window_(window),
      dataflow_(dataflow),
      memory_(memory),
      stores_(window.capacity() + config.store_queue_entries) {}

void LoadStoreUnit::reset(StoreRule rule) {
  rule_ = rule;
  stores_.clear();
  store_sets_.clear();
  drained_ = 0;
}

template <typename Visit>
void LoadStoreUnit::for_each_source(const InFlight& in_flight, Sequence sequence, Visit visit) {
  for (const Access& access : window_.details_of(sequence).accesses) {
    if (!access.reads) continue;
    stores_.for_each_source(in_flight.store, access.range(),
                            [&](uint64_t number, const Store& store, uint64_t) {
                              visit(access, number, store);
                              return true;
                            });
  }
}

void LoadStoreUnit::enter(InFlight& in_flight, Sequence sequence) {
  const Address pc = in_flight.instruction->pc();
  const uint16_t set = in_flight.store_set = store_sets_.set_of(pc);
  in_flight.predicted_store = store_sets_.latest_of(set);
  if (!in_flight.instruction->stores) return;
  Store& store = stores_.push();
  store.pc = pc, store.sequence = sequence;
  store.located = store.executed = store.drained = kNever;
  store.set = set, store.before_in_set = in_flight.predicted_store;
  store_sets_.set_latest(set, in_flight.store);
  if (rule_ == StoreRule::kBypass) in_flight.store_settles = kNever;
}

void LoadStoreUnit::describe(InFlight& in_flight, Sequence sequence, const Step& step,
                             const Memory& memory) {
  auto& accesses = window_.details_of(sequence).accesses;
  accesses.clear();
  if (step.instruction.stores) stores_.forget_parts(in_flight.store);
  for (const Access& access : step.accesses) {
    accesses.push_back(access);
    if (access.writes && !step.faults) stores_.add_part(in_flight.store, access.range(), memory);
  }
  if (!step.instruction.loads || step.faults) return;
  for_each_source(
      in_flight, sequence, [&](const Access& access, uint64_t number, const Store& store) {
        in_flight.has_source = true;
        const bool waits = store.set != StoreSets::kNoSet && store.set == in_flight.store_set;
        if (waits || config_.ssbd || store.executed <= std::min(in_flight.read_at, kNever - 1) ||
            access.size > Store::kWidestBypass || store.is_too_wide()) {
          return;
        }
        in_flight.may_bypass |= frontend_.may_bypass(
            {step.instruction, access.range(), store.range, in_flight.store - 1 - number});
      });
}

void LoadStoreUnit::order_load(const InFlight& in_flight) {
  order_store(in_flight);
  if (rule_ == StoreRule::kWait && in_flight.store > stores_.head() && !in_flight.may_bypass) {
    dataflow_.after(stores_[in_flight.store - 1].all);
  }
}

void LoadStoreUnit::order_store(const InFlight& in_flight) {
  if (in_flight.predicted_store >= stores_.head()) {
    dataflow_.after(stores_[in_flight.predicted_store].data);
  }
}

// Once the addresses are known, a store that overlaps the load forwards to it. No dependant has
// seen the stale value, so nothing is squashed, and the load trains the predictor as it commits.
MicroOpId LoadStoreUnit::hold(const InFlight& in_flight, Sequence sequence, MicroOpId load,
                              Cycle now) {
  if (rule_ != StoreRule::kHoldDependants || in_flight.may_bypass ||
      in_flight.store <= stores_.head()) {
    return load;
  }
  dataflow_.begin(MicroOp::Kind::kJoin, sequence, now);
  dataflow_.after(load);
  dataflow_.after(stores_[in_flight.store - 1].all, 1);
  if (in_flight.has_source) {
    for_each_source(in_flight, sequence, [&](const Access&, uint64_t, const Store& store) {
      dataflow_.after(store.data, kForwardingLatency);
    });
  }
  return dataflow_.end(now);
}

void LoadStoreUnit::dispatch_store(const InFlight& in_flight, MicroOpId address, MicroOpId data,
                                   Cycle now) {
  Store& store = stores_[in_flight.store];
  store.data = data;
  if (rule_ == StoreRule::kBypass) return;
  dataflow_.begin(MicroOp::Kind::kJoin, store.sequence, now);
  dataflow_.after(rule_ == StoreRule::kWait ? data : address);
  if (in_flight.store > stores_.head()) dataflow_.after(stores_[in_flight.store - 1].all);
  store.all = dataflow_.end(now);
}

Cycle LoadStoreUnit::store_room_at(const InFlight& in_flight, Cycle now) {
  stores_.drain(now);
  return in_flight.store - stores_.head() < config_.store_queue_entries ? 0
                                                                        : stores_.front().drained;
}

// A load comes back here after a page walk, and does not translate the same pages again.
Answer LoadStoreUnit::translate(InFlight& in_flight, Sequence sequence, bool for_store, Cycle now) {
  window_.attribute(in_flight);
  Answer answer{now};
  uint8_t store_pages = 0;
  for_each_part(window_.details_of(sequence).accesses, for_store, kLineSize,
                for_store ? store_pages : in_flight.pages_done, [&](Address line, bool later) {
                  const Answer page =
                      memory_.request({Asking::kDataTranslation, line, now,
                                       in_flight.instruction->pc(), sequence, false, later});
                  answer = {std::max(answer.cycle, page.cycle), page.kind};
                  return page.done();
                });
  return answer;
}

Answer LoadStoreUnit::read_lines(InFlight& in_flight, Sequence sequence, Asking kind, Cycle now) {
  Answer answer;
  const bool done =
      for_each_part(window_.details_of(sequence).accesses, false, kLineSize, in_flight.lines_done,
                    [&](Address line, bool later) {
                      answer = memory_.request({kind, line, now, in_flight.instruction->pc(),
                                                sequence, false, later, true});
                      if (answer.done())
                        in_flight.loaded = std::max(in_flight.loaded, answer.cycle);
                      return answer.done();
                    });
  return done ? Answer{in_flight.loaded} : answer;
}

Answer LoadStoreUnit::prefetch(InFlight& in_flight, Sequence sequence, Cycle now) {
  const Answer answer = read_lines(in_flight, sequence, Asking::kPrefetch, now);
  return answer.done() ? Answer{now + 1} : answer;
}

// The cache is asked even when a store can answer, as §7.2 has it.
Answer LoadStoreUnit::load(InFlight& in_flight, Sequence sequence, Cycle now) {
  const Answer cached = read_lines(in_flight, sequence, Asking::kLoad, now);
  if (!cached.done()) return cached;
  // One that bypasses a store gets nothing from it. A store without an address yet plays no part.
  bool bypasses = false;
  const auto is_forwarded = [&](const Access& access) {
    return !access.reads ||
           stores_.for_each_source(
               in_flight.store, access.range(), [&](uint64_t, const Store& store, uint64_t) {
                 bypasses |=
                     in_flight.may_bypass && store.located <= now && store.executed == kNever;
                 return store.located <= now && store.drained > now;
               });
  };
  if (in_flight.has_source &&
      std::ranges::all_of(window_.details_of(sequence).accesses, is_forwarded) && !bypasses) {
    return {now + kForwardingLatency};
  }
  return {std::max(cached.cycle, now + config_.l1d.latency) + kLoadOverhead};
}

bool LoadStoreUnit::runs_ahead(InFlight& in_flight, Sequence sequence) {
  if (!in_flight.has_source) return false;
  in_flight.overtaken = 0;
  for_each_source(in_flight, sequence, [&](const Access&, uint64_t, const Store& store) {
    if (store.executed == kNever) in_flight.overtaken = store.pc;
  });
  return in_flight.overtaken;
}

void LoadStoreUnit::write_lines(const InFlight& in_flight, Sequence sequence, Asking kind,
                                Cycle now) {
  uint8_t done = 0;
  for_each_part(
      window_.details_of(sequence).accesses, true, kLineSize, done, [&](Address line, bool later) {
        const Answer answer =
            memory_.request({kind, line, now, in_flight.instruction->pc(), sequence, false, later});
        if (kind == Asking::kStore)
          drained_ = std::max(drained_ + config_.l1d.latency, answer.cycle);
        return true;
      });
}

void LoadStoreUnit::locate_store(const InFlight& in_flight, Sequence sequence, Cycle now) {
  stores_[in_flight.store].located = now;
  if (memory_.has_hooks()) write_lines(in_flight, sequence, Asking::kStoreAddress, now);
}

// Not if a younger store, which had executed by then, gave the load those bytes.
bool LoadStoreUnit::was_bypassed(const InFlight& store, Sequence sequence) {
  const InFlight& load = window_[sequence];
  bool bypassed = false;
  for (const Access& access : window_.details_of(sequence).accesses) {
    if (!access.reads) continue;
    stores_.for_each_source(load.store, access.range(),
                            [&](uint64_t number, const Store& source, uint64_t) {
                              bypassed |= number == store.store;
                              return source.executed <= load.read_at;
                            });
  }
  return bypassed;
}

// Stores and flushes reach the cache after they commit, and leave the queue one at a time.
void LoadStoreUnit::commit(const InFlight& in_flight, Sequence sequence, Cycle now) {
  window_.attribute(in_flight);
  if (in_flight.instruction->stores) {
    write_lines(in_flight, sequence, Asking::kStore, now);
    stores_[in_flight.store].drained = drained_;
    return;
  }
  const Address line = line_of(window_.details_of(sequence).accesses[0].address);
  drained_ = std::max(drained_, memory_.hierarchy().flush(line, now));
}

void LoadStoreUnit::drop_from(const InFlight& first) {
  for (uint64_t number = stores_.tail(); number-- > first.store;) {
    store_sets_.set_latest(stores_[number].set, stores_[number].before_in_set);
  }
  stores_.drop_from(first.store);
}

}  // namespace seqct
