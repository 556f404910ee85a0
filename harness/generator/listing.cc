#include "harness/generator/listing.h"

#include <cstring>
#include <utility>

#include "machine/support.h"

namespace seqct {
namespace {

constexpr Address kExitSize = 16;
constexpr Address kStackPointer = sandbox::kStack.end - kPageSize / 2;
constexpr int64_t kRoomToPop = 1024;

ZydisRegister name_of(Gpr reg, int bytes) {
  if (bytes == 1) return ZydisRegisterEncode(ZYDIS_REGCLASS_GPR8, reg < 4 ? reg : reg + 4);
  return ZydisRegisterEncode(bytes == 2   ? ZYDIS_REGCLASS_GPR16
                             : bytes == 4 ? ZYDIS_REGCLASS_GPR32
                                          : ZYDIS_REGCLASS_GPR64,
                             reg);
}

Line encode_request(ZydisEncoderRequest request, std::span<const Operand> operands) {
  request.machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
  request.operand_count = operands.size();
  std::ranges::copy(operands, request.operands);
  Line line;
  ZyanUSize size = line.bytes.size();
  if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, line.bytes.data(), &size))) {
    throw std::logic_error(std::string("cannot encode ") +
                           ZydisMnemonicGetString(request.mnemonic));
  }
  line.size = size;
  return line;
}

Region data_region(Range range, bool writable) {
  return {{range.begin, page_after(range.end)}, writable};
}

Slot slot_of(Range range, Secrecy secrecy) {
  return {range.begin, static_cast<uint32_t>(range.size()), secrecy};
}

// Splits the code at `base` into lines. A label's number is its offset in the code.
Listing split(std::span<const uint8_t> code, Address base, std::span<const Range> crypto) {
  Listing listing;
  uint16_t gap = 0;
  for (size_t offset = 0; offset < code.size();) {
    if (code[offset] == sandbox::kPadding) {
      ++gap, ++offset;
      continue;
    }
    const Instruction instruction = decode(code.subspan(offset), base + offset);
    Line line{.size = static_cast<uint8_t>(instruction.next() - instruction.pc()),
              .crypto = covers(crypto, instruction.pc()),
              .defines = static_cast<Label>(offset),
              .gap = std::exchange(gap, 0)};
    std::copy_n(&code[offset], line.size, line.bytes.begin());
    const Address target = instruction.relative_target - base;
    if (target < code.size()) {
      line.refers_to = static_cast<Label>(target);
      line.reference_size = line.size > 4 ? 4 : 1;
    }
    listing.lines.push_back(line);
    offset += line.size;
  }
  return listing;
}

// If `code` moves rsp, gives it a stack below the return address,
// and keeps the caller's rsp in a register that it does not use.
void isolate_stack(Bytes& code) {
  RegisterSet used = set_of(kR14);
  bool moves_stack = false;
  for (size_t offset = 0; offset < code.size();) {
    const Instruction each = decode(std::span(code).subspan(offset), offset);
    used |= each.reads | each.address_reads | each.writes;
    moves_stack |= (each.writes | each.steps) & set_of(kRsp);
    offset = each.next();
  }
  if (!moves_stack) return;
  // Those below r8 hold inputs.
  const RegisterSet unused = ~used & (set_of(kFirstVector) - set_of(kR8));
  if (!unused) {
    throw std::invalid_argument("a test case that moves rsp has to leave one of r8 to r15 unused");
  }
  const Operand keeper = reg(static_cast<Gpr>(std::bit_width(unused) - 1));
  const auto insert = [&](Bytes::iterator at, const Line& line) {
    code.insert(at, line.bytes.begin(), line.bytes.begin() + line.size);
  };
  insert(code.begin(), encode(ZYDIS_MNEMONIC_LEA, {reg(kRsp), mem(8, -kRoomToPop, kRsp)}));
  insert(code.begin(), encode(ZYDIS_MNEMONIC_MOV, {keeper, reg(kRsp)}));
  insert(code.end(), encode(ZYDIS_MNEMONIC_MOV, {reg(kRsp), keeper}));
}

// The oldest that runs every line.
std::string processor_for(const Listing& listing) {
  Isa level = Isa::kV1;
  for (const Line& line : listing.lines) {
    Decoded decoded;
    if (!decoded.parse(std::span(line.bytes).first(line.size))) continue;
    level = std::max(level, level_of(decoded).value_or(level));
  }
  return level == Isa::kV4 ? "x86-64-v4" : level >= Isa::kScalarV3 ? "x86-64-v3" : "";
}

}  // namespace

Operand reg(Gpr reg, int bytes) {
  return {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg = {name_of(reg, bytes)}};
}

Operand vector(int number, int bytes) {
  const auto kind = bytes == 16   ? ZYDIS_REGCLASS_XMM
                    : bytes == 32 ? ZYDIS_REGCLASS_YMM
                                  : ZYDIS_REGCLASS_ZMM;
  return {.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg = {ZydisRegisterEncode(kind, number)}};
}

Operand mask(int number) {
  return {.type = ZYDIS_OPERAND_TYPE_REGISTER,
          .reg = {ZydisRegisterEncode(ZYDIS_REGCLASS_MASK, number)}};
}

Operand imm(int64_t value) { return {.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm = {.s = value}}; }

Operand mem(int bytes, int64_t displacement, std::optional<Gpr> base, std::optional<Gpr> index,
            int scale) {
  return {
      .type = ZYDIS_OPERAND_TYPE_MEMORY,
      .mem = {base ? name_of(*base, 8) : ZYDIS_REGISTER_NONE,
              index ? name_of(*index, 8) : ZYDIS_REGISTER_NONE,
              static_cast<uint8_t>(index ? scale : 0), displacement, static_cast<uint16_t>(bytes)}};
}

Line encode(ZydisMnemonic mnemonic, std::span<const Operand> operands,
            ZydisInstructionAttributes prefixes) {
  return encode_request({.mnemonic = mnemonic, .prefixes = prefixes}, operands);
}

Line encode(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands,
            ZydisInstructionAttributes prefixes) {
  return encode(mnemonic, std::span(operands), prefixes);
}

Line encode_branch(ZydisMnemonic mnemonic, Label target) {
  Line line = encode_request({.mnemonic = mnemonic, .branch_width = ZYDIS_BRANCH_WIDTH_32},
                             std::array{imm(0)});
  line.refers_to = target;
  return line;
}

Line encode_address_of(Gpr destination, Label target) {
  Operand relative = mem(8, 0);
  relative.mem.base = ZYDIS_REGISTER_RIP;
  Line line = encode(ZYDIS_MNEMONIC_LEA, {reg(destination), relative});
  line.refers_to = target;
  return line;
}

Program link(const Listing& listing) {
  using namespace sandbox;
  std::vector<Address> labels;
  std::vector<Range> crypto;
  Bytes code(kExitSize, sandbox::kPadding);
  std::vector<std::pair<size_t, const Line*>> references;
  for (const Line& line : listing.lines) {
    code.resize(code.size() + line.gap, sandbox::kPadding);
    const Address address = kCode.begin + code.size();
    if (line.defines != kNoLabel) {
      labels.resize(std::max<size_t>(labels.size(), line.defines + 1));
      labels[line.defines] = address;
    }
    code.insert(code.end(), line.bytes.begin(), line.bytes.begin() + line.size);
    if (line.refers_to != kNoLabel) references.emplace_back(code.size(), &line);
    if (line.crypto && line.size) crypto.push_back({address, address + line.size});
  }
  code.resize(code.size() + kExitSize, sandbox::kPadding);
  if (code.size() > kCode.size())
    throw std::invalid_argument("the program has more than 32 KiB of code");
  const auto address_of = [&](Label label) {
    if (label < 0 || label >= std::ssize(labels) || !labels[label]) {
      throw std::invalid_argument("the program jumps to an address where no instruction begins");
    }
    return labels[label];
  };
  for (const auto& [end, line] : references) {
    const Address offset = address_of(line->refers_to) - kCode.begin - end;
    std::memcpy(&code[end - line->reference_size], &offset, line->reference_size);
  }

  Program program{
      .regions = {{kCode, false, true},
                  data_region(kConstants, false),
                  data_region(kPublic, true),
                  // Revizor's accesses may run a little over either end.
                  data_region({kSecrets.begin - kPageSize, kSecrets.end + kPageSize}, true),
                  data_region(kStack, true),
                  data_region(kWays, false)},
      .exit = kCode.begin,
      .slots = {slot_of(kSecrets, Secrecy::kFree), slot_of(kPublic, Secrecy::kPublic)},
      .crypto = merged(std::move(crypto)),
      .instruction_limit = 100'000,
      .cpu = listing.beyond_sse2 ? processor_for(listing) : ""};
  Bytes return_address(sizeof program.exit);
  std::memcpy(return_address.data(), &program.exit, return_address.size());
  program.contents = {{kCode.begin, std::move(code)},
                      {kConstants.begin, listing.constants},
                      {kStackPointer, return_address}};
  program.registers.pc = address_of(listing.entry);
  program.registers.general[kRsp] = kStackPointer;
  if (listing.revizor_inputs) {
    program.registers.general[kR14] = kSecrets.begin;
    program.slots.pop_back();
    for (uint8_t reg :
         std::initializer_list<uint8_t>{kRax, kRbx, kRcx, kRdx, kRsi, kRdi, kCarryFlag}) {
      program.slots.push_back({reg, 8, Secrecy::kFree, true});
    }
    for (Address i = 0; i < 8; ++i)
      program.slots.push_back({kFirstVector + i, 16, Secrecy::kFree, true});
    return program;
  }
  const bool starts_in_crypto = covers(program.crypto, program.registers.pc);
  for (Gpr reg : kDataRegisters) {
    program.slots.push_back({reg, 8, starts_in_crypto ? Secrecy::kFree : Secrecy::kPublic, true});
  }
  return program;
}

bool is_in_sandbox(const Program& program) {
  return program.exit == sandbox::kCode.begin && program.contents.size() >= 2 &&
         program.contents[0].bytes.size() >= kExitSize;
}

Listing listing_of(const Program& program) {
  const Address base = sandbox::kCode.begin + kExitSize;
  Listing listing =
      split(std::span(program.contents.at(0).bytes).subspan(kExitSize), base, program.crypto);
  listing.entry = static_cast<Label>(program.registers.pc - base);
  listing.constants = program.contents.at(1).bytes;
  listing.revizor_inputs = program.registers.general[kR14] != 0;
  listing.beyond_sse2 = !program.cpu.empty();
  return listing;
}

Program link_revizor_code(Bytes code) {
  isolate_stack(code);
  code.push_back(encode(ZYDIS_MNEMONIC_RET, {}).bytes[0]);
  Listing listing = split(code, sandbox::kCode.begin, std::span(&sandbox::kCode, 1));
  listing.revizor_inputs = true;
  return link(listing);
}

}  // namespace seqct
