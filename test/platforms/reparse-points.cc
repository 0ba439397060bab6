// Runs the Windows back end's parsing on any platform. Each line of input is a command and some
// hexadecimal bytes. Each line of output is the answer in hexadecimal, or "-" for none.
#include <cstdio>
#include <iostream>

#include "windows/reparse.h"

using namespace rootguard::windows;

namespace {

std::optional<std::string> answer(const std::string& command, const std::string& bytes) {
  if (command == "target") return reparse::targetOf(bytes);
  if (command == "type") return std::to_string(reparse::typeOf(reparse::tagOf(bytes)));
  const std::optional<std::u16string> units = widen(bytes);
  if (!units) return std::nullopt;
  if (command == "widen") {
    return std::string(reinterpret_cast<const char*>(units->data()), units->size() * 2);
  }
  return reparse::make(command == "junction" ? reparse::kJunction : reparse::kSymlink, *units);
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  for (std::string command, hex; std::cin >> command && std::getline(std::cin, hex);) {
    std::string bytes;
    for (size_t at = 1; at < hex.size(); at += 2) {
      bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    }
    bytes.shrink_to_fit();
    const std::optional<std::string> result = answer(command, bytes);
    for (const unsigned char byte : result.value_or("")) std::printf("%02x", byte);
    std::puts(result ? "" : "-");
  }
}
