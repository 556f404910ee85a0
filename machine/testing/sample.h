// Small programs for tests, written in assembly.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "machine/linux.h"

namespace seqct {

// The assembly knows these as `secret`, `known`, `table` and `stack`.
inline constexpr Address kSecret = 0x20'0000;  // A secret slot of 8 bytes.
inline constexpr Address kKnown = 0x20'0040;   // A public slot of 8 bytes.
inline constexpr Address kTable = 0x20'1000;   // Zeroed and writable, up to the stack.
inline constexpr Address kStack = 0x20'3f00;
inline constexpr Range kSampleCode{0x10'0000, 0x10'2000};

struct Sample : Program {
  std::map<std::string, Address> labels;
};

// From Intel syntax, with `;` between instructions. The program exits where the text ends. All of
// it is crypto code, or what follows the label `crypto` if there is one.
Sample assemble(const std::string& text);

Input input_of(uint64_t secret, uint64_t known = 0);

// Executes in program order.
struct Sequential : Driver {
  void step(const Step&) override {}
};

struct Script : Driver {
  std::function<void(const Step&)> on_step = [](const Step&) {};
  std::function<void(Address)> on_dead_end;

  void step(const Step& step) override { on_step(step); }
  void dead_end(Address pc) override { on_dead_end(pc); }
};

// A machine with a sample loaded.
struct Bench {
  explicit Bench(const std::string& text = "") { load(text); }

  void load(const std::string& text) { machine.load(program = assemble(text)); }
  Address at(const std::string& label) const { return program.labels.at(label); }
  Outcome run(const Input& input = input_of(0)) {
    Sequential driver;
    return machine.run(input, driver);
  }

  Linux kernel;
  Machine machine{kernel};
  Sample program;
};

}  // namespace seqct
