#include "machine/testing/sample.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace seqct {

Sample assemble(const std::string& text) {
  const char* scratch = std::getenv("TEST_TMPDIR");
  std::string folder = std::string(scratch ? scratch : P_tmpdir) + "/sampleXXXXXX";
  if (!mkdtemp(folder.data())) throw std::runtime_error("cannot create " + folder);
  std::ofstream(folder + "/code.s")
      << ".intel_syntax noprefix\nsecret=" << kSecret << "\nknown=" << kKnown
      << "\ntable=" << kTable << "\nstack=" << kStack << "\n"
      << text << "\nexit: int3\n";
  const std::string command =
      "cd '" + folder + "' && as --fatal-warnings code.s -o code.o && nm code.o > labels && " +
      "ld -e 0 -Ttext=0x100000 --oformat=binary code.o -o code";
  static_assert(kSampleCode.begin == 0x100000);
  if (std::system(command.c_str())) throw std::invalid_argument("cannot assemble: " + text);

  Sample sample;
  std::ifstream code(folder + "/code", std::ios::binary), labels(folder + "/labels");
  sample.contents = {{kSampleCode.begin, Bytes(std::istreambuf_iterator<char>(code), {})}};
  for (std::string offset, kind, name; labels >> offset >> kind >> name;) {
    if (kind == "t") sample.labels[name] = kSampleCode.begin + std::stoull(offset, nullptr, 16);
  }
  std::filesystem::remove_all(folder);

  sample.regions = {{kSampleCode, false, true}, {{kSecret, page_after(kStack)}, true}};
  sample.registers.pc = kSampleCode.begin;
  sample.registers.general[kRsp] = kStack;
  sample.exit = sample.labels.at("exit");
  sample.slots = {{kSecret, 8, Secrecy::kSecret}, {kKnown, 8, Secrecy::kPublic}};
  sample.crypto = {kSampleCode};
  if (sample.labels.contains("crypto")) sample.crypto[0].begin = sample.labels.at("crypto");
  return sample;
}

Input input_of(uint64_t secret, uint64_t known) {
  Input input{Bytes(16)};
  std::memcpy(&input.bytes[0], &secret, 8);
  std::memcpy(&input.bytes[8], &known, 8);
  return input;
}

}  // namespace seqct
