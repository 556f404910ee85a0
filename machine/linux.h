// As much of Linux as a program needs to start and to compute. No call acts on the host: output is
// kept here, and start-up reads copies of the few files that files.h lets it see.
#pragma once

#include <map>
#include <string>

#include "machine/files.h"
#include "machine/machine.h"
#include "machine/threads.h"

namespace seqct {

inline constexpr uint64_t kLibrarySpacing = 1 << 30;
// How the detail of an Ending begins if the program ended itself.
inline constexpr std::string_view kExited = "the program exited";

class Linux : public Kernel {
 public:
  Linux() = default;
  // For start-up, when the dynamic loader maps libraries and changes their protection.
  explicit Linux(Files files) : files_(std::move(files)), starting_(true) {}

  void call(Machine& machine) override;

  // Where each library was first mapped.
  const std::map<std::string, Address>& load_addresses() const { return load_addresses_; }
  const Files& files() const { return files_; }
  // The end of what start-up has printed.
  const std::string& output() const { return output_; }

 private:
  struct OpenFile {
    const Files::File* file;
    size_t position = 0;
  };

  int64_t dispatch(Machine& machine);
  std::optional<int64_t> dispatch_waiting(Machine& machine);
  int64_t map(Machine& machine, Address address, uint64_t size, int protection, int flags,
              int descriptor, uint64_t offset);
  int64_t open(Machine& machine, Address path, int flags);
  int64_t stat_path(Machine& machine, Address path, Address buffer);
  int64_t read_link(Machine& machine, Address path, Range buffer);
  int64_t print(const Memory& memory, Range buffer);
  int64_t print_all(const Memory& memory, Address vectors, uint64_t count);
  int64_t read(Machine& machine, int descriptor, Range buffer, std::optional<size_t> position);
  int64_t stat(Machine& machine, int descriptor, Address buffer);

  Files files_;
  Threads threads_;  // Only start-up may make any.
  bool starting_ = false;
  std::map<int, OpenFile> open_files_;
  std::map<std::string, Address> load_addresses_;
  std::string output_;
};

}  // namespace seqct
