#include "machine/files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace seqct {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kElfMagic = "\177ELF";
constexpr std::string_view kLoadersOwn[] = {"/etc/ld.so.cache", "/etc/ld.so.preload"};
constexpr size_t kMostFiles = 256, kMostRefusals = 16;
constexpr uint64_t kMostBytes = 512 << 20;

Bytes first_bytes(const fs::path& path, uint64_t size) {
  Bytes bytes(size);
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.read(reinterpret_cast<char*>(bytes.data()), size).gcount());
  return bytes;
}

bool starts_as_elf(const Bytes& bytes) {
  return std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size())
      .starts_with(kElfMagic);
}

}  // namespace

bool Files::File::is_elf() const { return starts_as_elf(bytes); }

void Files::add(const std::string& path, Bytes bytes) {
  files_[path] = {path, std::move(bytes), files_.size() + 1};
}

bool Files::may_read(const std::string& real_path) const {
  const auto holds_it = [&](const std::string& allowed) {
    return real_path == allowed || real_path.starts_with(allowed == "/" ? allowed : allowed + "/");
  };
  return std::ranges::count(kLoadersOwn, real_path) ||
         std::ranges::any_of(host_.readable, holds_it) ||
         starts_as_elf(first_bytes(real_path, kElfMagic.size()));
}

const Files::File* Files::find(const std::string& path) {
  if (const auto known = files_.find(path); known != files_.end()) return &known->second;
  if (host_.executable.empty()) return nullptr;
  std::error_code error;
  const std::string real = fs::canonical(path == "/proc/self/exe" ? host_.executable : path, error);
  // Reading one of the kernel's own files can block or act, and would describe the host.
  if (error || real.starts_with("/proc/") || real.starts_with("/sys/") ||
      !fs::is_regular_file(real, error)) {
    return nullptr;
  }
  if (!may_read(real)) {
    if (refused_.size() < kMostRefusals && !std::ranges::count(refused_, path)) {
      refused_.push_back(path);
    }
    return nullptr;
  }
  const uint64_t size = fs::file_size(real, error);
  if (error) return nullptr;
  if (files_.size() >= kMostFiles || (size_ += size) > kMostBytes) {
    throw std::invalid_argument("start-up reads more than 256 libraries and files, or 512 MiB");
  }
  const uint64_t number = numbers_.emplace(real, files_.size() + 1).first->second;
  return &(files_[path] = {path, first_bytes(real, size), number});
}

bool Files::is_folder(const std::string& path) const {
  std::error_code error;
  return !host_.executable.empty() && fs::is_directory(path, error);
}

}  // namespace seqct
