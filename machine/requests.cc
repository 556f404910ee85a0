#include "machine/requests.h"

namespace seqct {
namespace {

// `rol rdi` by 3, 13, 61 and 51, and then `xchg rbx, rbx`.
constexpr uint8_t kSequence[] = {0x48, 0xc1, 0xc7, 3,    0x48, 0xc1, 0xc7, 13,   0x48, 0xc1,
                                 0xc7, 61,   0x48, 0xc1, 0xc7, 51,   0x48, 0x87, 0xdb};
constexpr size_t kLastLength = 3;

constexpr uint64_t kRunningOnValgrind = 0x1001, kMakeUndefined = 0x4d43'0001,
                   kMakeDefined = 0x4d43'0002, kCheckDefined = 0x4d43'0005,
                   kMakeDefinedIfAddressable = 0x4d43'000b;

}  // namespace

bool is_request(const Memory& memory, Address pc) {
  const Range range{pc + kLastLength - sizeof kSequence, pc + kLastLength};
  return memory.allows(range, false) && std::ranges::equal(memory.read(range), kSequence);
}

Instruction request_at(Address pc, bool marks_secret) {
  Instruction request{.branch = {pc, pc + kLastLength},
                      .effect = marks_secret ? Effect::kMarkSecret : Effect::kDeclassify};
  request.is_request = true;
  // Such tests mark whole structures, and do not mean to read all of them.
  request.marks_bystander = marks_secret;
  request.writes = set_of(kRdx);
  request.destinations.push_back({kRdx, 0, 8});
  return request;
}

ClientRequest read_request(const Memory& memory, Address arguments) {
  if (!memory.allows({arguments, arguments + 3 * sizeof(uint64_t)}, false)) return {};
  const auto argument = [&](int number) { return memory.read_word(arguments + 8 * number, 8); };
  const uint64_t code = argument(0);
  if (code == kRunningOnValgrind) return {.answer = 1};
  const Range range{argument(1), argument(1) + argument(2)};
  if (code == kCheckDefined && memory.allows(range, false)) return {.asserted = range};
  if (code != kMakeUndefined && code != kMakeDefined && code != kMakeDefinedIfAddressable)
    return {};
  const bool skipped = code == kMakeDefinedIfAddressable && !memory.allows(range, false);
  return {code == kMakeUndefined, skipped ? Range{} : range, ~uint64_t{0}};
}

}  // namespace seqct
