// The files that a starting program sees. Its own loader chooses the libraries among them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "machine/types.h"

namespace seqct {

// What start-up may read of the host, beside libraries and the loader's cache. Nothing is written.
struct Host {
  std::string executable;             // Its real path. Empty: the host is out of sight altogether.
  std::vector<std::string> readable;  // Files, and folders with all that is in them.
};

class Files {
 public:
  struct File {
    std::string path;
    Bytes bytes;
    uint64_t number;  // The same for every name of one file.

    bool is_elf() const;
  };

  explicit Files(Host host = {}) : host_(std::move(host)) {}

  void add(const std::string& path, Bytes bytes);
  // Null if there is none, or it may not be read. Throws std::invalid_argument past the limits.
  const File* find(const std::string& path);
  bool is_folder(const std::string& path) const;

  const Host& host() const { return host_; }
  // The files that exist and were asked for, but may not be read.
  const std::vector<std::string>& refused() const { return refused_; }

 private:
  bool may_read(const std::string& real_path) const;

  Host host_;
  std::map<std::string, File> files_;
  std::map<std::string, uint64_t> numbers_;  // By real path.
  std::vector<std::string> refused_;
  uint64_t size_ = 0;
};

}  // namespace seqct
