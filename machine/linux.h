// As much of Linux as a program needs to start and to compute. No call reaches the host: output is
// discarded, and the only files are read-only copies that the caller supplies.
#pragma once

#include <map>
#include <string>

#include "machine/machine.h"

namespace seqct {

class Linux : public Kernel {
 public:
  using Files = std::map<std::string, Bytes>;

  Linux() = default;
  // For start-up, when the dynamic loader maps libraries and changes their protection.
  explicit Linux(Files files) : files_(std::move(files)), starting_(true) {}

  void call(Machine& machine) override;

  // Where each file was first mapped.
  const std::map<std::string, Address>& load_addresses() const { return load_addresses_; }

 private:
  struct OpenFile {
    const Files::value_type* file;
    size_t position = 0;
  };

  int64_t dispatch(Machine& machine);
  int64_t map(Machine& machine, Address address, uint64_t size, int protection, int flags,
              int descriptor, uint64_t offset);
  int64_t open(const Machine& machine, Address path);
  int64_t read(Machine& machine, int descriptor, Range buffer, std::optional<size_t> position);
  int64_t stat(Machine& machine, int descriptor, Address buffer);

  Files files_;
  bool starting_ = false;
  std::map<int, OpenFile> open_files_;
  std::map<std::string, Address> load_addresses_;
};

}  // namespace seqct
