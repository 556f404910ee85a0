#include "machine/testing/forms.h"

#include <Zydis/Zydis.h>

#include <set>

namespace seqct {
namespace {

// A wide frame has more operands, and as many more results.
constexpr size_t kOperandWords = 26, kResultWords = 32, kWideWords = 48;
constexpr uint8_t kNop = 0x90;

// The operands are `open ^ (hidden & mask)`.
constexpr char kPrologue[] = R"(
  hidden = secret; mask = hidden + size; open = mask + size; state = secret + 0x800; wide = state + 256
  mov ebx, size - 8
1:mov rax, [hidden + rbx]; and rax, [mask + rbx]; xor rax, [open + rbx]; mov [state + rbx], rax
  sub ebx, 8; jns 1b
  mov esi, state + 112; mov edi, state + 144; mov esp, state + 160; mov ebp, esp
  mov eax, [state + 96]; shl eax, 7; add al, [state + 97]; mov ah, [state + 98]; sahf
  mov rax, [state]; mov rcx, [state + 8]; mov rdx, [state + 16]; mov rbx, [state + 24]
  .irp i, 0, 1, 2, 3; movdqa xmm\i, [state + 32 + 16 * \i]; .endr
)";
constexpr char kHole[] = R"(
form: .fill room, 1, 0x90
  carry: setc [state + 96]; overflow: seto [state + 97]; zero: setz [state + 98]
  sign: sets [state + 99]; parity: setp [state + 100]; flags_end:
)";
constexpr char kEpilogue[] = R"(
  mov [state], rax; mov [state + 8], rcx; mov [state + 16], rdx; mov [state + 24], rbx
  .irp i, 0, 1, 2, 3; movdqa [state + 32 + 16 * \i], xmm\i; .endr
  mov [state + 224], rsi; mov [state + 232], rdi; mov [state + 240], rsp; mov [state + 248], rbp
  mov ebx, results - 8
1:mov rax, [state + rbx]; prefetcht0 [rax]; sub ebx, 8; jns 1b
)";

enum Bank { kPlain, kMmx, kX87, kAvx, kAvx512, kEverything };
constexpr size_t kLongestSequence = 8;

std::vector<Sample> make_frames() {
  const auto frame = [](std::string before, std::string after, std::string cpu = "",
                        size_t instructions = 1) {
    const uint32_t results = 8 * (kResultWords + (cpu != "" ? kWideWords : 0));
    const uint32_t size = cpu != "" ? results : 8 * kOperandWords;
    Sample sample =
        assemble("room = " + std::to_string(instructions * kLongestInstruction) +
                 "; size = " + std::to_string(size) + "; results = " + std::to_string(results) +
                 kPrologue + before + kHole + after + kEpilogue);
    sample.cpu = cpu;
    sample.regions = {{{kSampleCode.begin, kSampleCode.begin + kPageSize}, false, true},
                      {{kSecret, kSecret + kPageSize}, true}};
    sample.slots = {{kSecret, size, Secrecy::kSecret},
                    {kSecret + size, 2 * size, Secrecy::kPublic}};
    return sample;
  };
  const auto each = [](std::string text) { return ".irp i, 0, 1, 2, 3;" + text + "; .endr;"; };
  const std::string x87_in =
      R"(.irp i, 0, 1, 2, 3, 0, 1; fld qword ptr [state + 176 + 8 * \i]; .endr;)";
  const std::string x87_out = each(R"(fstp qword ptr [state + 176 + 8 * \i])");
  const std::string wide_memory = "mov esi, wide + 256;";
  const std::string avx_in = each(R"(vmovdqa ymm\i, [wide + 64 * \i])") + wide_memory;
  const std::string avx_out = each(R"(vmovdqa [wide + 64 * \i], ymm\i)");
  const std::string avx512_in =
      each(R"(vmovdqa64 zmm\i, [wide + 64 * \i]; kmovq k\i, [wide + 320 + 8 * \i])") + wide_memory;
  const std::string avx512_out =
      each(R"(vmovdqa64 [wide + 64 * \i], zmm\i; kmovq [wide + 320 + 8 * \i], k\i)");
  const std::string hidden_out =
      R"(mov [state + 208], rsp; mov esp, wide + 360; pushfq; mov rsp, [state + 208]
    stmxcsr [wide + 360]; fnstsw [wide + 364]; fnstcw [wide + 366];)";
  const bool has_avx = host_level() >= Isa::kV3, has_avx512 = host_level() == Isa::kV4;
  return {frame("", ""),
          frame(each(R"(movq mm\i, [state + 176 + 8 * \i])"),
                each(R"(movq [state + 176 + 8 * \i], mm\i)")),
          frame(x87_in, x87_out),
          frame(avx_in, avx_out, "x86-64-v3"),
          frame(avx512_in, avx512_out, "x86-64-v4"),
          frame(x87_in + (has_avx512 ? avx512_in
                          : has_avx  ? avx_in
                                     : ""),
                hidden_out + x87_out +
                    (has_avx512 ? avx512_out
                     : has_avx  ? avx_out
                                : ""),
                processors().back(), kLongestSequence)};
}

const Sample& frame_for(Bank bank) {
  static const std::vector<Sample> frames = make_frames();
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
  std::vector<int> shape{e.info.mnemonic,           e.info.opcode,
                         e.info.raw.imm[0].size,    (e.info.attributes & kRepeats) != 0,
                         e.info.encoding,           e.info.avx.mask.mode,
                         e.info.avx.broadcast.mode, e.info.avx.rounding.mode};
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
  const Isa level = decode(e.bytes, 0).level;
  if (level >= Isa::kV3) bank = host_level() == Isa::kV4 ? kAvx512 : kAvx;
  const Sample& frame = frame_for(bank);
  const Address pc = frame.labels.at("form");
  const bool undefined = e.info.operand_width == 16 &&
                         (mnemonic == "bswap" || mnemonic == "shld" || mnemonic == "shrd");
  Form form{mnemonic,  disassemble(e.bytes, pc),
            frame,     pc,
            floating,  Form::kResults + 8 * (kResultWords + (bank >= kAvx ? kWideWords : 0)),
            !undefined};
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
  // VEX and EVEX, with register 1 as the extra operand and without one.
  for (uint8_t map : {1, 2, 3}) {
    for (uint8_t fields : {0x70, 0x78, 0xf0, 0xf8}) {
      for (uint8_t prefix : {0, 1, 2, 3}) {
        for (uint8_t length : {0, 4})
          maps.push_back({0xc4, uint8_t(0xe0 | map), uint8_t(fields | length | prefix)});
        // 128 bits; 256 with zeroing; 512 bare, with merging, and with a broadcast or a rounding.
        for (uint8_t last : {0x09, 0xa9, 0x48, 0x49, 0x58})
          maps.push_back({0x62, uint8_t(0xf0 | map), uint8_t(fields | 4 | prefix), last});
      }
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
        // The wide frames load four registers of each kind, and these are enough to tell forms
        // apart.
        const bool is_vex = !map.empty() && (map[0] == 0xc4 || map[0] == 0x62);
        const bool has_groups =
            (opcode >= 0x71 && opcode <= 0x73) || opcode == 0xae || opcode == 0xf3;
        if (is_vex &&
            !((modrm & 7) == (modrm < 0xc0 ? kRsi : 3) && (has_groups || (modrm >> 3 & 7) == 2)))
          continue;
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
        if (instruction.effect != Effect::kNone ||
            instruction.level > std::max(host_level(), Isa::kScalarV3))
          continue;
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

Form random_sequence(Random& random) {
  // Drawing from all forms alike would hardly ever reach the state that no operand names.
  static const auto groups = [] {
    std::map<std::string_view, std::vector<const Form*>> by_start;
    for (const Form& form : supported_forms()) {
      std::string_view group = "integer";
      for (std::string_view start :
           {"p",    "v",     "k",       "f",       "fld", "fnst", "fx",   "fcmov",
            "popf", "pushf", "ldmxcsr", "stmxcsr", "cvt", "rep",  "movs", "std",
            "set",  "cmov",  "adc",     "sh",      "ro",  "bs",   "test", "tzcnt",
            "cmp",  "sub",   "and",     "mov ",    "lea", "xor",  "or"}) {
        if (form.text.starts_with(start)) group = start;
      }
      by_start[group].push_back(&form);
    }
    std::vector<std::vector<const Form*>> result(8, by_start["integer"]);
    for (const auto& [start, forms] : by_start)
      result.insert(result.end(), start == "v" ? 6 : 1, forms);
    return result;
  }();
  const Sample& frame = frame_for(kEverything);
  Form sequence{"",
                "",
                frame,
                frame.labels.at("form"),
                random.percent(30),
                Form::kResults + 8 * (kResultWords + kWideWords),
                true};
  auto hole = sequence.program.contents[0].bytes.begin() + (sequence.pc - kSampleCode.begin);
  for (int count = random.between(2, kLongestSequence); count; --count) {
    const Form& form = *random.pick(random.pick(groups));
    const auto bytes =
        std::span(form.program.contents[0].bytes).subspan(form.pc - kSampleCode.begin);
    hole = std::copy_n(bytes.begin(), decode(bytes, 0).next(), hole);
    sequence.text += form.text + "; ";
  }
  return sequence;
}

Input random_operands(const Form& form, Random& random) {
  const size_t count = form.program.slots[0].size / 8;
  std::vector<uint64_t> words(3 * count);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t mask = random.pick<uint64_t>(
        {~uint64_t{0}, uint64_t{0xff} << 8 * random.below(8), uint64_t{1} << random.below(64), 1});
    words[i] = random.next();
    words[count + i] =
        random.percent(25) ? mask & (form.floating ? 0x80ff'ffff'80ff'ffff : ~0ull) : 0;
    words[2 * count + i] = form.floating ? random_float(random) : random_word(random);
  }
  if (form.text.find("rep") != std::string::npos) {
    words[count + kRcx] = 0;
    words[2 * count + kRcx] = random.below(3);
  }
  Input input{Bytes(8 * words.size())};
  std::memcpy(input.bytes.data(), words.data(), 8 * words.size());
  return input;
}

void change_secret_operands(Input& input, Random& random) {
  random.fill(std::span(input.bytes).first(input.bytes.size() / 3));
}

}  // namespace seqct
