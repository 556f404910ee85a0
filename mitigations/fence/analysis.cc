// The Python extension. It names instructions by their addresses.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "mitigations/fence/injection.h"
#include "mitigations/fence/liveness.h"

namespace seqct::fence {
namespace {

namespace nb = nanobind;

class Analysis {
 public:
  Analysis(const std::map<uint64_t, nb::bytes>& sections, std::vector<uint64_t> roots,
           std::set<uint64_t> replaceable, bool sweep)
      : code_{{}, std::move(roots), std::move(replaceable), sweep} {
    for (const auto& [address, bytes] : sections) {
      code_.sections[address].assign(bytes.c_str(), bytes.c_str() + bytes.size());
    }
    graph_ = graph_of(code_);
  }

  Graph instructions() const { return graph_; }
  std::string text(uint64_t address, uint64_t base) const {
    return disassemble(code_.from(address), address - base);
  }

  std::map<uint64_t, uint64_t> unprotected() const {
    std::map<uint64_t, uint64_t> found;
    for (const auto& [load, transmitter] : exposures(graph_)) {
      found[graph_[load].address] = graph_[transmitter].address;
    }
    return found;
  }

  using Sites = std::vector<std::pair<uint64_t, bool>>;
  Sites fences(const Sites& allowed) const {
    std::vector<Site> sites;
    for (const auto& [address, after] : allowed) {
      if (const size_t node = find(graph_, address); node != kNowhere)
        sites.push_back({node, after});
    }
    Sites chosen;
    for (const Site& site : choose_fences(graph_, std::move(sites))) {
      chosen.emplace_back(graph_[site.node].address, site.after);
    }
    return chosen;
  }

  // Before and after each branch, and each place where an indirect one may land.
  using LiveSets = std::map<uint64_t, std::pair<Registers, Registers>>;
  LiveSets live(const JumpTargets& targets, const std::vector<uint64_t>& callees,
                const std::vector<uint64_t>& taken) const {
    std::set<uint64_t> landings(callees.begin(), callees.end());
    for (const auto& [jump, places] : targets) landings.insert(places.begin(), places.end());
    LiveSets result;
    const std::vector<Live> sets = liveness(graph_, {targets, callees, taken});
    for (size_t index = 0; index < graph_.size(); ++index) {
      const Node& node = graph_[index];
      if (!node.falls_through() || landings.contains(node.address)) {
        result[node.address] = {sets[index].before, sets[index].after};
      }
    }
    return result;
  }

 private:
  Code code_;
  Graph graph_;
};

}  // namespace

NB_MODULE(_analysis, module) {
  nb::enum_<Kind>(module, "Kind")
      .value("PLAIN", Kind::kPlain)
      .value("FENCE", Kind::kFence)
      .value("CONDITIONAL", Kind::kConditional)
      .value("JUMP", Kind::kJump)
      .value("CALL", Kind::kCall)
      .value("REGISTER_JUMP", Kind::kRegisterJump)
      .value("REGISTER_CALL", Kind::kRegisterCall)
      .value("STOP", Kind::kStop)
      .value("RETURN", Kind::kReturn)
      .value("MEMORY_JUMP", Kind::kMemoryJump)
      .value("MEMORY_CALL", Kind::kMemoryCall)
      .value("REPEATED_COMPARE", Kind::kRepeatedCompare)
      .value("FAR", Kind::kFar)
      .value("INVALID", Kind::kInvalid);
  nb::class_<Node>(module, "Instruction")
      .def_ro("address", &Node::address)
      .def_ro("size", &Node::size)
      .def_ro("kind", &Node::kind)
      .def_ro("loads", &Node::loads)
      .def_ro("landing_pad", &Node::landing_pad)
      .def_ro("writes_stack_top", &Node::writes_stack_top)
      .def_ro("touches_stack_top", &Node::touches_stack_top)
      .def_ro("target", &Node::target)
      .def_prop_ro("end", [](const Node& node) { return node.next(); })
      .def_prop_ro("falls_through", [](const Node& node) { return node.falls_through(); });
  nb::class_<Analysis>(module, "Analysis")
      .def(nb::init<const std::map<uint64_t, nb::bytes>&, std::vector<uint64_t>, std::set<uint64_t>,
                    bool>())
      .def("instructions", &Analysis::instructions)
      .def("text", &Analysis::text)
      .def("unprotected", &Analysis::unprotected)
      .def("fences", &Analysis::fences)
      .def("liveness", &Analysis::live);
}

}  // namespace seqct::fence
