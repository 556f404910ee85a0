#include "machine/stub.h"

#include <sys/mman.h>

#include <memory>
#include <mutex>
#include <unordered_map>

#include "machine/slices.h"
#include "machine/support.h"

namespace seqct {
namespace {

using enum Stub::Operand::Place;
using Operand = ZydisEncoderOperand;

constexpr ZydisRegister kFrame = ZYDIS_REGISTER_RDI;
constexpr uint16_t kStatusFlags = 0x8d5;
constexpr size_t kChunkSize = 1 << 20;

Operand in_register(ZydisRegister name) { return {ZYDIS_OPERAND_TYPE_REGISTER, {name}}; }

Operand in_frame(size_t offset, uint16_t size) {
  return {.type = ZYDIS_OPERAND_TYPE_MEMORY,
          .mem = {.base = kFrame, .displacement = static_cast<int64_t>(offset), .size = size}};
}

size_t offset_of(size_t operand) { return operand * sizeof(RegisterValue); }

Bytes encoded(const ZydisEncoderRequest& request) {
  Bytes bytes(kLongestInstruction);
  ZyanUSize length = bytes.size();
  const bool done = ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes.data(), &length));
  bytes.resize(done ? length : 0);
  return bytes;
}

void emit(Bytes& code, ZydisMnemonic mnemonic, std::vector<Operand> operands = {}) {
  if (mnemonic == MNEMONIC(VMOVDQU64)) {
    operands.insert(operands.begin() + 1, in_register(ZYDIS_REGISTER_K0));
  }
  ZydisEncoderRequest request{.machine_mode = ZYDIS_MACHINE_MODE_LONG_64, .mnemonic = mnemonic};
  for (const Operand& operand : operands) request.operands[request.operand_count++] = operand;
  const Bytes bytes = encoded(request);
  if (bytes.empty()) throw std::logic_error("a stub cannot be encoded");
  code.insert(code.end(), bytes.begin(), bytes.end());
}

// The same instruction, with a register or a part of the frame for each operand. The registers are
// ones that a function may clobber, and that no instruction uses without naming them.
std::optional<ZydisEncoderRequest> renamed(const Decoded& d,
                                           std::array<uint8_t, kMostOperands>& registers) {
  ZydisEncoderRequest request;
  if (!ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
          &d.info, d.operands, d.info.operand_count_visible, &request))) {
    return std::nullopt;
  }
  request.prefixes = 0;
  request.address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
  request.operand_size_hint = ZYDIS_OPERAND_SIZE_HINT_NONE;
  for (size_t i = 0, number = 0; i < d.info.operand_count; ++i) {
    const ZydisDecodedOperand& operand = d.operands[i];
    if (!has_value(operand)) continue;
    if (number == kMostOperands) return std::nullopt;
    const bool is_memory = operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
    const ZydisRegister name = is_memory ? operand.mem.index : operand.reg.value;
    const Slice slice = slice_of(name);
    const auto ours = [&] {
      const int id = slice.reg < kFirstVector ? kR8 + number : 1 + number;
      return ZydisRegisterEncode(ZydisRegisterGetClass(name), id);
    };
    registers[number] = slice.reg;
    if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT && is_memory) {
      auto& memory = request.operands[i].mem;
      const bool has_indices = operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB;
      memory.base = kFrame;
      memory.index = has_indices ? ours() : ZYDIS_REGISTER_NONE;
      memory.scale = has_indices;
      memory.displacement = offset_of(number);
    } else if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT) {
      request.operands[i].reg.value = ours();
    }
    ++number;
  }
  return request;
}

Stub::Kind kind_of(const Decoded& d) {
  if (d.in({CATEGORY(GATHER), CATEGORY(AVX2GATHER)})) return Stub::Kind::kGather;
  if (d.in({CATEGORY(SCATTER)})) return Stub::Kind::kScatter;
  if (d.is({MNEMONIC(VZEROUPPER)})) return Stub::Kind::kZeroUpper;
  return d.is({MNEMONIC(VZEROALL)}) ? Stub::Kind::kZeroAll : Stub::Kind::kComputes;
}

// Returns false if it has an operand that a stub must not touch.
bool describe_operands(Stub& stub, const Decoded& d, const Decoded& unmasked) {
  constexpr RegisterSet kFree = set_of(kRax) | set_of(kRcx) | set_of(kRdx) | set_of(kR8) |
                                set_of(kR9) | set_of(kR10) | set_of(kR11);
  for (size_t i = 0; i < d.info.operand_count; ++i) {
    const ZydisDecodedOperand& operand = d.operands[i];
    if (!has_value(operand)) continue;
    const size_t number = stub.operands.size();
    Stub::Operand out{kMemory, static_cast<uint8_t>(operand.size / 8)};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (operand.mem.base != kFrame || operand.size > 8 * sizeof(RegisterValue) ||
          operand.mem.disp.value != static_cast<int64_t>(offset_of(number))) {
        return false;
      }
      stub.memory = number;
    } else {
      const Slice slice = slice_of(operand.reg.value);
      if (!(set_of(slice.reg) & (kFree | kVectorRegisters | kMaskRegisters))) return false;
      out.place = slice.reg < kFirstVector ? kGeneral : slice.reg >= kFirstMask ? kMask : kVector;
      out.size = out.place == kVector ? slice.size : 8;
    }
    if (is_write_mask(operand)) stub.mask = number;
    out.reads = unmasked.operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    out.writes = operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    const bool merges = d.info.avx.mask.mode == ZYDIS_MASK_MODE_MERGING;
    out.loaded = out.reads || (out.place != kMemory && (stub.is_legacy || merges));
    stub.operands.push_back(out);
    if (out.place == kVector) stub.widest = std::max(stub.widest, out.size);
  }
  return true;
}

// Whether masked elements of its memory operand cannot fault.
bool suppresses_faults(const Decoded& d) {
#define CLASS(name) ZYDIS_EXCEPTION_CLASS_##name
  return d.info.avx.broadcast.mode == ZYDIS_BROADCAST_MODE_INVALID &&
         !one_of(d.info.meta.exception_class,
                 {CLASS(E1NF), CLASS(E2NF), CLASS(E3NF), CLASS(E4NF), CLASS(E5NF), CLASS(E6NF),
                  CLASS(E9NF), CLASS(E10NF), CLASS(E11NF)});
#undef CLASS
}

void describe_mask(Stub& stub, const Decoded& d) {
  const std::string_view name = ZydisMnemonicGetString(d.info.mnemonic);
  const auto operands = std::span(d.operands, d.info.operand_count);
  const auto memory =
      std::ranges::find(operands, ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
  stub.zeroes = d.info.avx.mask.mode == ZYDIS_MASK_MODE_ZEROING;
  if (stub.kind == Stub::Kind::kGather || stub.kind == Stub::Kind::kScatter) {
    if (stub.mask == Stub::kNone) stub.mask = stub.operands.size() - 1;
    stub.element_size = stub.memory_element_size = memory->size / 8;
    stub.index_size = name.find("erd") != name.npos ? 4 : 8;
    const int data = stub.operands[stub.memory ? 0 : stub.operands.size() - 1].size;
    stub.elements =
        std::min(data / stub.element_size, slice_of(memory->mem.index).size / stub.index_size);
  } else if (name.find("maskmov") != name.npos) {
    stub.mask = stub.control;
    stub.element_size = stub.memory_element_size = stub.spread.lane;
    stub.elements = stub.operands[0].size / stub.element_size;
  } else if (stub.mask != Stub::kNone) {
    const ZydisDecodedOperand& result = d.operands[stub.operands[0].place == kMask ? 2 : 0];
    const bool is_scalar =
        std::string_view(ZydisISASetGetString(d.info.meta.isa_set)).ends_with("SCALAR");
    stub.element_size =
        stub.spread.kind == Spread::Kind::kScalar ? stub.spread.lane : result.element_size / 8;
    stub.elements = is_scalar ? 1 : result.element_count;
    stub.packs = d.in({CATEGORY(COMPRESS), CATEGORY(EXPAND)});
    if (memory == operands.end()) return;
    const bool corresponds = is_scalar || memory->element_count == result.element_count ||
                             d.in({CATEGORY(CONVERT), CATEGORY(DATAXFER)});
    if (memory == operands.begin() || (corresponds && suppresses_faults(d))) {
      stub.memory_element_size = memory->element_size / 8;
    }
  }
}

void describe_spread(Stub& stub, const Decoded& d) {
  stub.spread = spread_of(d);
  const uint8_t second = stub.mask == 1 ? 2 : 1, last = stub.operands.size() - 1;
  stub.control = std::array<uint8_t, 5>{0, second, last, stub.mask,
                                        Stub::kNone}[static_cast<int>(stub.spread.control)];
  if (stub.spread.kind == Spread::Kind::kScalar) {
    stub.upper_lanes = stub.is_legacy || d.in({CATEGORY(VFMA)}) ? 0 : second;
  }
}

Bytes code_of(const Stub& stub, const Decoded& d, const Bytes& instruction) {
  Bytes code;
  const auto move_registers = [&](bool in) {
    for (size_t number = 0; const auto& operand : std::span(d.operands, d.info.operand_count)) {
      if (!has_value(operand)) continue;
      const Stub::Operand& ours = stub.operands[number];
      const Operand value = in_frame(offset_of(number++), ours.size);
      if (ours.place == kMemory || !(in ? ours.loaded : ours.writes)) continue;
      const Operand reg =
          in_register(ours.place == kGeneral ? ZydisRegisterGetLargestEnclosing(
                                                   ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value)
                                             : operand.reg.value);
      const ZydisMnemonic move = ours.place == kGeneral ? MNEMONIC(MOV)
                                 : ours.place == kMask  ? MNEMONIC(KMOVQ)
                                 : stub.is_legacy       ? MNEMONIC(MOVDQU)
                                 : ours.size <= 32      ? MNEMONIC(VMOVDQU)
                                                        : MNEMONIC(VMOVDQU64);
      emit(code, move, {in ? reg : value, in ? value : reg});
    }
  };
  const Operand theirs = in_frame(offsetof(Frame, mxcsr), 4);
  const Operand hosts = in_frame(offsetof(Frame, host_mxcsr), 4);
  const auto switch_mxcsr = [&](const Operand& from, const Operand& to) {
    if (!stub.uses_mxcsr) return;
    emit(code, stub.is_legacy ? MNEMONIC(STMXCSR) : MNEMONIC(VSTMXCSR), {from});
    emit(code, stub.is_legacy ? MNEMONIC(LDMXCSR) : MNEMONIC(VLDMXCSR), {to});
  };
  switch_mxcsr(hosts, theirs);
  move_registers(true);
  code.insert(code.end(), instruction.begin(), instruction.end());
  if (stub.flags_changed) {
    emit(code, MNEMONIC(PUSHFQ));
    emit(code, MNEMONIC(POP), {in_frame(offsetof(Frame, flags), 8)});
  }
  move_registers(false);
  switch_mxcsr(theirs, hosts);
  if (stub.is_vector && !stub.is_legacy) emit(code, MNEMONIC(VZEROUPPER));
  emit(code, MNEMONIC(RET));
  return code;
}

class Stubs {
 public:
  const Stub* find(const Decoded& original, const ZydisEncoderRequest& request) {
    const std::lock_guard lock(mutex_);
    // Zydis clears the padding of a request.
    const auto [entry, is_new] =
        known_.try_emplace({reinterpret_cast<const char*>(&request), sizeof request});
    if (is_new) entry->second = make(original, encoded(request));
    return entry->second.get();
  }

  std::vector<std::span<const uint8_t>> all_code() {
    const std::lock_guard lock(mutex_);
    return placed_;
  }

 private:
  // All is decided from the new encoding, since that is what will run.
  std::unique_ptr<Stub> make(const Decoded& original, const Bytes& instruction) {
    Decoded d;
    if (!d.parse(instruction) || d.info.mnemonic != original.info.mnemonic ||
        d.info.operand_count != original.info.operand_count || !only_computes(d) ||
        level_of(d).value_or(Isa::kV4) > host_level()) {
      return nullptr;
    }
    // Zydis calls a destination read if a mask keeps a part of it.
    Decoded unmasked = d;
    if (d.info.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && kind_of(d) == Stub::Kind::kComputes) {
      constexpr uint8_t kMaskFields = 0x87;
      Bytes bytes = instruction;
      bytes[3] &= ~kMaskFields;
      if (!unmasked.parse(bytes)) return nullptr;
    }
    auto stub = std::make_unique<Stub>(Stub{kind_of(d)});
    stub->is_vector = is_vector(d);
    stub->is_legacy = d.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY;
    stub->uses_mxcsr = float_bytes_of(d);
    const ZydisAccessedFlags& flags = *d.info.cpu_flags;
    // Each that writes one flag writes all, though Zydis does not list every one that is cleared.
    stub->flags_changed = flags.modified ? kStatusFlags : 0;
    stub->flags_defined = stub->flags_changed & ~flags.undefined;
    if (!describe_operands(*stub, d, unmasked)) return nullptr;
    describe_spread(*stub, d);
    describe_mask(*stub, d);
    if (stub->kind == Stub::Kind::kComputes) stub->code = place(code_of(*stub, d, instruction));
    return stub;
  }

  decltype(Stub::code) place(const Bytes& code) {
    if (room_.size() < code.size()) {
      void* chunk = mmap(nullptr, kChunkSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (chunk == MAP_FAILED) throw std::bad_alloc();
      room_ = {static_cast<uint8_t*>(chunk), kChunkSize};
    }
    uint8_t* const start = room_.data();
    std::ranges::copy(code, start);
    placed_.emplace_back(start, code.size());
    room_ = room_.subspan(code.size());
    return reinterpret_cast<decltype(Stub::code)>(start);
  }

  std::mutex mutex_;
  std::unordered_map<std::string, std::unique_ptr<Stub>> known_;
  std::vector<std::span<const uint8_t>> placed_;
  std::span<uint8_t> room_;
};

Stubs& stubs() {
  static Stubs& all = *new Stubs;
  return all;
}

}  // namespace

const Stub* Stub::of(const Decoded& d, std::array<uint8_t, kMostOperands>& registers) {
  if (!only_computes(d)) return nullptr;
  const std::optional<ZydisEncoderRequest> request = renamed(d, registers);
  return request ? stubs().find(d, *request) : nullptr;
}

std::vector<std::span<const uint8_t>> Stub::all_code() { return stubs().all_code(); }

}  // namespace seqct
