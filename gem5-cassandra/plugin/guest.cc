#include "gem5-cassandra/plugin/guest.h"

#include <cstring>

#include "arch/generic/decoder.hh"
#include "arch/x86/regs/float.hh"
#include "arch/x86/regs/int.hh"
#include "arch/x86/regs/misc.hh"
#include "arch/x86/utility.hh"
#include "machine/digest.h"
#include "mem/page_table.hh"
#include "mem/se_translating_port_proxy.hh"
#include "sim/faults.hh"
#include "sim/process.hh"
#include "sim/se_workload.hh"
#include "sim/system.hh"

namespace seqct {
namespace {

namespace x86 = gem5::X86ISA;

// Larger regions are mostly empty heap. Their pages are mapped on first use.
constexpr Address kLargestMappedAtOnce = 16 << 20;
// Nothing after it runs, on any path, and it commits only once every store has reached the cache.
constexpr uint8_t kLoadFence[] = {0x0f, 0xae, 0xe8};

constexpr uint8_t kTrap = 0xcc;

// System calls and gem5's pseudo-instructions. Its x86 marks none of them with `isSyscall`.
bool reaches_host(const DynInstPtr& inst) {
  constexpr std::string_view kMnemonics[] = {"syscall", "sysenter", "int80", "gem5Op"};
  return !inst->isMicroop() && std::ranges::count(kMnemonics, own_mnemonic_of(*inst->staticInst));
}

// Runs `action` in place of an instruction, when that reaches commit.
class Replacement : public gem5::FaultBase {
 public:
  explicit Replacement(std::function<void()> action) : action_(std::move(action)) {}
  gem5::FaultName name() const override { return "seqct"; }
  void invoke(gem5::ThreadContext*, const gem5::StaticInstPtr&) override { action_(); }

 private:
  const std::function<void()> action_;
};

}  // namespace

Guest::Guest(Cpu& cpu, const LoadRequest& load) : cpu_(cpu), load_(load) {
  const Program& program = load.program;
  gem5::Process& process = *thread().getProcessPtr();
  unmap_everything(process);
  memory_.set_areas(Memory::zeroed(program.regions));
  for (const Region& region : program.regions) {
    physical_bases_[region.range.begin] =
        process.seWorkload->allocPhysPages(region.range.size() / kPageSize);
    if (region.range.size() <= kLargestMappedAtOnce) map(region, region.range);
  }
  for (const Contents& contents : program.contents) place(contents.address, contents.bytes);
  place(program.exit, kLoadFence);
  for (Address pc : load.instructions) decode_ahead(pc);
}

void Guest::set_registers(const Registers& registers) {
  start_at(cpu_, registers.pc, [&] {
    for (int i = 0; i < 16; ++i) {
      thread().setReg(x86::intRegClass[i], registers.general[i]);
      thread().setReg(x86::float_reg::xmmLow(i), registers.vector[i][0]);
      thread().setReg(x86::float_reg::xmmHigh(i), registers.vector[i][1]);
    }
    x86::setRFlags(&thread(), registers.flags);
    thread().setMiscRegNoEffect(x86::misc_reg::FsBase, registers.fs_base);
    thread().setMiscRegNoEffect(x86::misc_reg::FsEffBase, registers.fs_base);
    thread().pcState(PcState(registers.pc));
  });
}

void Guest::map(const Region& region, Range pages) {
  const gem5::Addr physical =
      physical_bases_.at(region.range.begin) + (pages.begin - region.range.begin);
  thread().getProcessPtr()->pTable->map(pages.begin, physical, pages.size(),
                                        region.writable ? 0 : +gem5::EmulationPageTable::ReadOnly);
}

void Guest::map_on_demand(Address address) {
  const Memory::Area* area = memory_.find(address);
  if (area && area->range.size() > kLargestMappedAtOnce &&
      !thread().getProcessPtr()->pTable->lookup(address)) {
    map(*area, {page_of(address), page_of(address) + kPageSize});
  }
}

std::optional<gem5::Addr> Guest::physical_address(Address address) {
  map_on_demand(address);
  gem5::Addr physical;
  if (!thread().getProcessPtr()->pTable->translate(address, physical)) return std::nullopt;
  return physical;
}

// The caches are still empty, so this writes straight to gem5's memory.
void Guest::place(Address address, std::span<const uint8_t> bytes) {
  memory_.initialise(address, bytes);
  const gem5::memory::BackingStoreEntry ram = ram_of(cpu_);
  while (!bytes.empty()) {
    const gem5::Addr physical = physical_address(address).value();
    const size_t size = std::min<size_t>(bytes.size(), kPageSize - address % kPageSize);
    std::memcpy(ram.pmem + (physical - ram.range.start()), bytes.data(), size);
    address += size;
    bytes = bytes.subspan(size);
  }
}

Address Guest::virtual_address(gem5::Addr physical) const {
  for (const Region& region : load_.program.regions) {
    const Address offset = physical - physical_bases_.at(region.range.begin);
    if (offset < region.range.size()) return region.range.begin + offset;
  }
  return physical;
}

// Decoding takes no simulated time, and what is decoded now outlasts every rewind.
void Guest::decode_ahead(Address pc) {
  gem5::InstDecoder& decoder = *thread().getDecoderPtr();
  PcState state(pc);
  for (Address chunk = pc & decoder.pcMask(); !decoder.instReady() && memory_.find(chunk);
       chunk += decoder.moreBytesSize()) {
    memory_.read(chunk, {static_cast<uint8_t*>(decoder.moreBytesPtr()), decoder.moreBytesSize()});
    decoder.moreBytes(state, chunk);
  }
  decoder.decode(state);
  decoder.reset();
}

void Guest::start(const RunRequest& request) {
  const Program& program = load_.program;
  Registers registers = program.registers;
  for_each_slot(program.slots, request.input.bytes, [&](const Slot& slot, auto bytes) {
    slot.in_register ? set_register(registers, slot, bytes) : place(slot.address, bytes);
  });
  set_registers(registers);

  interventions_ = request.interventions;
  probes_.listen(cpu_, "Fetch", [this](const DynInstPtr& inst) { intercept(inst); });
  if (interventions_.empty()) return;
  probes_.listen(cpu_, "Commit", [this](const DynInstPtr& inst) {
    committed_path_.extend(pc_of(inst));
    panic_if(!interventions_.empty() && committed_path_.hash == interventions_[0].path,
             "a mark was taken for part of a wrong path");
  });
}

uint64_t Guest::path_to(const DynInstPtr& inst) const {
  Path path = committed_path_;
  for (const DynInstPtr& older : instructions_in(cpu_)) {
    if (!older->isSquashed() && !older->isCommitted() && !older->notAnInst())
      path.extend(pc_of(older));
  }
  path.extend(pc_of(inst));
  return path.hash;
}

void Guest::intercept(const DynInstPtr& inst) {
  // Padding is a dead end. gem5 would follow `int3` into its interrupt microcode.
  if (pc_of(inst) == load_.program.exit || (!inst->notAnInst() && memory_.find(pc_of(inst)) &&
                                            memory_.read_word(pc_of(inst), 1) == kTrap)) {
    return hold_fetch(cpu_);
  }
  const bool expected = !interventions_.empty() && interventions_[0].pc == pc_of(inst);
  // A mark does nothing on a wrong path, so there a value flows on undeclassified.
  if (!reaches_host(inst) &&
      !(expected && starts_instruction(inst) &&
        (!interventions_[0].is_mark || path_to(inst) == interventions_[0].path))) {
    return;
  }
  inst->setSerializeAfter();
  inst->fault = std::make_shared<Replacement>([this, pc = pc_of(inst)] {
    panic_if(interventions_.empty() || interventions_[0].pc != pc,
             "a system call that the contract model did not make");
    apply(interventions_[0]);
    interventions_ = interventions_.subspan(1);
  });
}

void Guest::apply(const Intervention& intervention) {
  committed_path_.extend(intervention.pc);
  for (size_t i = 0; i < kIntervened.size() && !intervention.is_mark; ++i) {
    thread().setReg(x86::intRegClass[kIntervened[i]], intervention.registers[i]);
  }
  for (const auto& [address, bytes] : intervention.writes) {
    for (Address page = page_of(address); page < address + bytes.size(); page += kPageSize)
      map_on_demand(page);
    gem5::SETranslatingPortProxy(&thread()).writeBlob(address, bytes.data(), bytes.size());
    note_store({address, address + bytes.size()});
  }
  thread().pcState(PcState(intervention.next));
}

void Guest::note_store(Range range) {
  for (Address line = line_of(range.begin); line < range.end; line += kLineSize) {
    if (memory_.find(line)) stored_lines_.insert(line);
  }
}

Bytes Guest::read(Range range) {
  for (Address page = page_of(range.begin); page < range.end; page += kPageSize)
    map_on_demand(page);
  Bytes bytes(range.size());
  gem5::SETranslatingPortProxy(&thread()).tryReadBlob(range.begin, bytes.data(), bytes.size());
  return bytes;
}

uint64_t Guest::digest() {
  Registers registers;
  for (int i = 0; i < 16; ++i) {
    registers.general[i] = thread().getReg(x86::intRegClass[i]);
    registers.vector[i] = {thread().getReg(x86::float_reg::xmmLow(i)),
                           thread().getReg(x86::float_reg::xmmHigh(i))};
  }
  for (Address line : stored_lines_) {
    memory_.remember({line, line + kLineSize});
    memory_.overwrite(line, read({line, line + kLineSize}));
  }
  return digest_of(registers) + memory_.digest_of_changes();
}

}  // namespace seqct
