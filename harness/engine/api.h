// The functions that Python can call. Their Python types and signatures are generated from these.
#pragma once

#include <functional>

#include "hardware/backend/wire.h"
#include "harness/relational/tester.h"

namespace seqct {

class Api {
 public:
  struct Call {
    std::string name;
    bool is_method;  // Of a Tester.
    const Shape* arguments;
    const Shape* result;
    std::function<Bytes(Tester*, std::span<const uint8_t>)> run;
  };

  template <typename Result, typename... Arguments>
  void add(const char* name, Result (*function)(Arguments...)) {
    add<Result, std::decay_t<Arguments>...>(
        name, false, [=](Tester*, auto&... each) { return function(std::move(each)...); });
  }

  template <typename Result, typename... Arguments>
  void add(const char* name, Result (*function)(Tester&, Arguments...)) {
    add<Result, std::decay_t<Arguments>...>(name, true, [=](Tester* tester, auto&... each) {
      return function(*tester, std::move(each)...);
    });
  }

  // `arguments` is a packed list. `tester` is null unless the call is a method.
  Bytes call(std::string_view name, Tester* tester, std::span<const uint8_t> arguments) const;
  // Every call, and every record that one takes or returns, as JSON.
  std::string schema() const;

 private:
  template <typename Result, typename... Arguments, typename Function>
  void add(const char* name, bool is_method, Function function) {
    using List = std::tuple<Arguments...>;
    const auto run = [=](Tester* tester, std::span<const uint8_t> packed) {
      List list = unpack<List>(packed, &shape_of<List>());
      return pack(std::apply([&](auto&... each) { return function(tester, each...); }, list));
    };
    calls_.push_back({name, is_method, &shape_of<List>(), &shape_of<Result>(), run});
  }

  std::vector<Call> calls_;
};

void add_catalogue_calls(Api& api);
void add_campaign_calls(Api& api);
void add_check_calls(Api& api);
void add_measure_calls(Api& api);

}  // namespace seqct
