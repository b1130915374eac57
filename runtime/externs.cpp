#include "runtime/externs.h"

#include "runtime/json.h"
#include "runtime/runtime.h"

namespace ingot::runtime {

void Externs::load(std::string_view table, const Members& member, const Library& code) {
  const Json entries = Json::parse(table);
  for (const Json& entry : entries.array()) {
    const std::span<const std::byte> image = member(entry["member"].string());
    try {
      libraries_.push_back(std::make_unique<Library>(image));
    } catch (const Error& error) {
      throw Error("it needs " + entry["name"].string() + ", and " + error.what() + "; " +
                  entry["remedy"].string());
    }
    const Library& library = *libraries_.back();
    for (const Json& function : entry["functions"].array()) {
      void* pointer = code.require((INGOT_EXTERN_PREFIX + function.string()).c_str());
      *static_cast<void**>(pointer) = library.require(function.string().c_str());
    }
    if (void* first = library.find("ingot_offload_begin")) {
      back_ends_.push_back({reinterpret_cast<decltype(BackEnd::begin)>(first),
                            reinterpret_cast<decltype(BackEnd::end)>(library.require("ingot_offload_end"))});
    }
  }
}

void Externs::begin(int threads) const {
  for (const BackEnd& back_end : back_ends_) back_end.begin(threads);
}

void Externs::end() const {
  const char* failure = nullptr;
  for (const BackEnd& back_end : back_ends_) {
    if (const char* text = back_end.end()) failure = text;
  }
  if (failure != nullptr) throw Error(failure);
}

}  // namespace ingot::runtime
