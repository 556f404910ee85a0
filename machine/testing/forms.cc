#include "machine/testing/forms.h"

#include <Zydis/Zydis.h>

#include <set>

namespace seqct {
namespace {

constexpr size_t kOperandWords = 26, kOperandBytes = 8 * kOperandWords;
constexpr uint8_t kNop = 0x90;

// The operands are `open ^ (hidden & mask)`.
constexpr char kPrologue[] = R"(
  hidden = secret; mask = hidden + 208; open = mask + 208; state = secret + 0x400
  mov ebx, 200
1:mov rax, [hidden + rbx]; and rax, [mask + rbx]; xor rax, [open + rbx]; mov [state + rbx], rax
  sub ebx, 8; jns 1b
  mov esi, state + 112; mov edi, state + 144; mov esp, state + 160; mov ebp, esp
  mov eax, [state + 96]; shl eax, 7; add al, [state + 97]; mov ah, [state + 98]; sahf
  mov rax, [state]; mov rcx, [state + 8]; mov rdx, [state + 16]; mov rbx, [state + 24]
  .irp i, 0, 1, 2, 3; movdqa xmm\i, [state + 32 + 16 * \i]; .endr
)";
constexpr char kHole[] = R"(
form: .fill 15, 1, 0x90
  carry: setc [state + 96]; overflow: seto [state + 97]; zero: setz [state + 98]
  sign: sets [state + 99]; parity: setp [state + 100]; flags_end:
)";
constexpr char kEpilogue[] = R"(
  mov [state], rax; mov [state + 8], rcx; mov [state + 16], rdx; mov [state + 24], rbx
  .irp i, 0, 1, 2, 3; movdqa [state + 32 + 16 * \i], xmm\i; .endr
  mov [state + 224], rsi; mov [state + 232], rdi; mov [state + 240], rsp; mov [state + 248], rbp
  mov ebx, 248
1:mov rax, [state + rbx]; prefetcht0 [rax]; sub ebx, 8; jns 1b
)";

enum Bank { kPlain, kMmx, kX87 };

const Sample& frame_for(Bank bank) {
  const auto frame = [](std::string before, std::string after) {
    Sample sample = assemble(kPrologue + before + kHole + after + kEpilogue);
    sample.regions = {{{kSampleCode.begin, kSampleCode.begin + kPageSize}, false, true},
                      {{kSecret, kSecret + kPageSize}, true}};
    sample.slots = {{kSecret, kOperandBytes, Secrecy::kSecret},
                    {kSecret + kOperandBytes, 2 * kOperandBytes, Secrecy::kPublic}};
    return sample;
  };
  static const Sample frames[] = {
      frame("", ""),
      frame(R"(.irp i, 0, 1, 2, 3; movq mm\i, [state + 176 + 8 * \i]; .endr)",
            R"(.irp i, 0, 1, 2, 3; movq [state + 176 + 8 * \i], mm\i; .endr)"),
      frame(R"(.irp i, 0, 1, 2, 3, 0, 1; fld qword ptr [state + 176 + 8 * \i]; .endr)",
            R"(.irp i, 0, 1, 2, 3; fstp qword ptr [state + 176 + 8 * \i]; .endr)")};
  return frames[bank];
}

struct Encoding {
  Bytes bytes;
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

  std::span<const ZydisDecodedOperand> visible() const {
    return {operands, info.operand_count_visible};
  }
};

// Equal for encodings that differ only in their choice of registers.
std::vector<int> shape_of(const Encoding& e) {
  constexpr auto kRepeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
  std::vector<int> shape{e.info.mnemonic, e.info.opcode, e.info.raw.imm[0].size,
                         (e.info.attributes & kRepeats) != 0};
  for (const ZydisDecodedOperand& operand : e.visible()) {
    const bool is_register = operand.type == ZYDIS_OPERAND_TYPE_REGISTER;
    const bool high = is_register && operand.reg.value >= ZYDIS_REGISTER_AH &&
                      operand.reg.value <= ZYDIS_REGISTER_BH;
    const bool repeated = is_register && operand.reg.value == e.operands[0].reg.value;
    shape.insert(shape.end(), {operand.type, operand.size, high, repeated});
  }
  return shape;
}

Form form_of(const Encoding& e) {
  const std::string mnemonic = ZydisMnemonicGetString(e.info.mnemonic);
  Bank bank = e.info.meta.isa_ext == ZYDIS_ISA_EXT_X87 ? kX87 : kPlain;
  bool floating = bank == kX87;
  for (const ZydisDecodedOperand& operand : e.visible()) {
    floating |= operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
                operand.element_type == ZYDIS_ELEMENT_TYPE_FLOAT64;
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        ZydisRegisterGetClass(operand.reg.value) == ZYDIS_REGCLASS_MMX) {
      bank = kMmx;
    }
  }
  const Sample& frame = frame_for(bank);
  const Address pc = frame.labels.at("form");
  const bool undefined = e.info.operand_width == 16 &&
                         (mnemonic == "bswap" || mnemonic == "shld" || mnemonic == "shrd");
  Form form{mnemonic, disassemble(e.bytes, pc), frame, pc, floating, !undefined};
  const auto code = [&](const char* label) {
    return &form.program.contents[0].bytes[frame.labels.at(label) - kSampleCode.begin];
  };
  std::ranges::copy(e.bytes, code("form"));

  // The frame must not read a flag that the instruction leaves undefined.
  ZydisAccessedFlagsMask unread = e.info.cpu_flags->undefined;
  if (e.info.meta.category == ZYDIS_CATEGORY_SHIFT && e.info.operand_width < 32) {
    unread |= ZYDIS_CPUFLAG_CF;
  }
  // Nor the two that an x87 comparison clears and Unicorn keeps, which compilers never read.
  if (bank == kX87) unread |= e.info.cpu_flags->set_0;
  constexpr const char* kReaders[] = {"carry", "overflow", "zero", "sign", "parity", "flags_end"};
  for (int i = 0;
       ZydisAccessedFlagsMask flag :
       {ZYDIS_CPUFLAG_CF, ZYDIS_CPUFLAG_OF, ZYDIS_CPUFLAG_ZF, ZYDIS_CPUFLAG_SF, ZYDIS_CPUFLAG_PF}) {
    if (unread & flag) std::fill(code(kReaders[i]), code(kReaders[i + 1]), kNop);
    ++i;
  }
  return form;
}

// All that comes before the opcode byte.
std::vector<Bytes> opcode_maps() {
  std::vector<Bytes> maps;
  for (Bytes prefix : {Bytes{},
                       {0x48},
                       {0x66},
                       {0x66, 0x48},
                       {0xf2},
                       {0xf2, 0x48},
                       {0xf3},
                       {0xf3, 0x48},
                       {0x66, 0xf2},
                       {0x66, 0xf3}}) {
    for (const Bytes& escape : {Bytes{}, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a}}) {
      std::ranges::copy(escape, std::back_inserter(maps.emplace_back(prefix)));
    }
  }
  // VEX, with rcx as the extra operand and without one.
  for (uint8_t map : {0xe2, 0xe3}) {
    for (uint8_t fields : {0x70, 0x78, 0xf0, 0xf8}) {
      for (uint8_t prefix : {0, 1, 2, 3}) maps.push_back({0xc4, map, uint8_t(fields | prefix)});
    }
  }
  return maps;
}

std::vector<Form> sweep() {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::vector<uint8_t> modrms;  // The registers that the frame loads come first.
  for (int reg : {2, 3, 1, 0, 6, 7, 4, 5}) {
    for (int rm : {3, 2, 1, 0, 6, 7, 4, 5}) modrms.push_back(0xc0 | reg << 3 | rm);
    modrms.push_back(reg << 3 | kRsi);
  }
  std::vector<Form> forms;
  std::set<std::vector<int>> seen;
  for (const Bytes& map : opcode_maps()) {
    for (int opcode = 0; opcode < 256; ++opcode) {
      for (uint8_t modrm : modrms) {
        Encoding e{map};
        e.bytes.insert(e.bytes.end(), {uint8_t(opcode), modrm, 0x35, 0x9c, 0x71, 0xe2, 1, 2, 3});
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, e.bytes.data(), e.bytes.size(), &e.info,
                                                 e.operands))) {
          continue;
        }
        // Otherwise `opcode` was a prefix or an escape.
        if (e.info.opcode != opcode || e.info.raw.prefix_count > map.size()) continue;
        if (seen.contains(shape_of(e))) continue;
        e.bytes.resize(e.info.length);
        const bool has_selector = e.info.raw.imm[0].size == 8;
        if (has_selector) e.bytes.back() = 0;
        const Instruction instruction = decode(e.bytes, 0);
        if (instruction.effect != Effect::kNone) continue;
        if (instruction.is_branch() && !instruction.repeats) continue;
        seen.insert(shape_of(e));
        forms.push_back(form_of(e));
        if (!has_selector) continue;
        for (uint8_t immediate : {3, 0x20, 0xcd}) {
          e.bytes.back() = immediate;
          if (decode(e.bytes, 0).effect == Effect::kNone) forms.push_back(form_of(e));
        }
      }
    }
  }
  return forms;
}

uint64_t random_word(Random& random) {
  const uint64_t any = random.next();
  return random.pick<uint64_t>({any, any, any, any & 0x8181'8080'ff00'7f01, any & 0x3f, any & 3, 0,
                                ~uint64_t{0}, uint64_t{1} << any % 64, 0x8000'8000'8000'8000});
}

// An ordinary number of moderate size, whether it is read as one double or as two floats.
uint64_t random_float(Random& random) {
  return (random.next() & 0x81ff'ffff'81ff'ffff) | 0x4000'0000'4000'0000;
}

}  // namespace

const std::vector<Form>& supported_forms() {
  static const std::vector<Form> forms = sweep();
  return forms;
}

Input random_operands(const Form& form, Random& random) {
  std::array<uint64_t, 3 * kOperandWords> words;
  for (size_t i = 0; i < kOperandWords; ++i) {
    const uint64_t mask = random.pick<uint64_t>(
        {~uint64_t{0}, uint64_t{0xff} << 8 * random.below(8), uint64_t{1} << random.below(64), 1});
    words[i] = random.next();
    words[kOperandWords + i] =
        random.percent(25) ? mask & (form.floating ? 0x80ff'ffff'80ff'ffff : ~0ull) : 0;
    words[2 * kOperandWords + i] = form.floating ? random_float(random) : random_word(random);
  }
  if (form.text.starts_with("rep")) {
    words[kOperandWords + kRcx] = 0;
    words[2 * kOperandWords + kRcx] = random.below(3);
  }
  Input input{Bytes(sizeof words)};
  std::memcpy(input.bytes.data(), words.data(), sizeof words);
  return input;
}

void change_secret_operands(Input& input, Random& random) {
  random.fill(std::span(input.bytes).first(kOperandBytes));
}

}  // namespace seqct
