#include "edits.h"

#include <flatir/support/strings.h>

#include <algorithm>
#include <initializer_list>

namespace flatir::bench {
namespace {

class Editor {
 public:
  Editor(std::string_view opcode, std::string_view operands)
      : opcode_(opcode), operands_(operands) {}

  std::vector<Edit> all() && {
    if (is_any({"atom.acq_rel"})) weaken_atomic();
    if (!synchronises()) return std::move(edits_);
    remove();
    relax();
    narrow();
    wait_for_less();
    miscount();
    return std::move(edits_);
  }

 private:
  [[nodiscard]] bool has(std::string_view part) const {
    return opcode_.find(part) != std::string_view::npos;
  }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> starts) const {
    return std::ranges::any_of(starts, [&](auto start) { return opcode_.starts_with(start); });
  }
  [[nodiscard]] bool synchronises() const {
    return is_any({"bar", "mbarrier", "membar", "griddepcontrol"}) || has("fence") ||
           has(".wait") || has(".commit") || has(".mbarrier.arrive");
  }
  [[nodiscard]] bool tests_phase() const {
    return is_any({"mbarrier.try_wait", "mbarrier.test_wait"});
  }
  [[nodiscard]] bool is_block_barrier() const { return is_any({"bar.sync", "barrier.sync"}); }

  /// The opcode without the qualifiers that only say where and how wide.
  [[nodiscard]] std::string name() const {
    std::string name;
    for (const std::string_view part : split(opcode_, '.')) {
      if (part == "aligned" || part == "parity" || part == "b64" || part.starts_with("shared") ||
          part.starts_with("cta_group") || part.starts_with("sync_restrict") ||
          (part == "sync" && has(".sync.aligned")))
        break;
      name += fmt::format("{}{}", name.empty() ? "" : ".", part);
    }
    return name;
  }

  void add(std::string description, std::string ptx) {
    edits_.push_back({std::move(description), std::move(ptx)});
  }
  /// Replaces the last `from` in the opcode, if there is one.
  void respell(std::string_view outcome, std::string_view from, std::string_view to) {
    if (!has(from)) return;
    std::string opcode(opcode_);
    opcode.replace(opcode.rfind(from), from.size(), to);
    add(fmt::format("{} {}", name(), outcome), fmt::format("{} {};", opcode, operands_));
  }

  void remove() {
    if (tests_phase()) {
      return add("the wait passes at once",
                 fmt::format("setp.eq.u32 {}, 0, 0;", split(operands_, ',').front()));
    }
    add("without " + name(), "{}");
    // Either half by itself may only hang.
    if (is_any({"barrier.cluster"})) add("without barrier.cluster", "{}");
  }

  void relax() {
    // A fence has no relaxed form, and neither has the wait at a cluster barrier.
    if (!tests_phase() && !is_any({"mbarrier.arrive", "barrier.cluster.arrive"})) return;
    if (has(".relaxed")) return;
    if (has(".release") || has(".acquire"))
      return respell("relaxed", has(".release") ? ".release" : ".acquire", ".relaxed");
    if (is_any({"barrier.cluster"})) return respell("relaxed", ".arrive", ".arrive.relaxed");
    respell("relaxed", ".shared", ".relaxed.cta.shared");
  }

  void narrow() {
    if (is_block_barrier()) add(name() + " for a warp only", "bar.warp.sync -1;");
    if (is_any({"fence.proxy.async.shared"}))
      add(name() + " for global memory", "fence.proxy.async.global;");
    // Barriers and the fence for their initialisation have only one scope.
    if (is_any({"barrier", "fence.mbarrier_init"})) return;
    if (has(".sync_restrict")) {
      return respell("at .cta", opcode_.substr(opcode_.find(".sync_restrict")), ".cta");
    }
    respell("at .cta", ".cluster", ".cta");
  }

  void weaken_atomic() {
    respell("only acquires", ".acq_rel", ".acquire");
    respell("only releases", ".acq_rel", ".release");
    respell("at .cta", ".gpu", ".cta");
  }

  void wait_for_less() {
    if (!has(".wait_group")) return;
    add(name() + " leaves one more",
        fmt::format("{} {};", opcode_, std::stoi(std::string(operands_)) + 1));
    if (has(".bulk") && !has(".read")) respell("for reads only", ".wait_group", ".wait_group.read");
  }

  /// Each of these counts is the last of several operands.
  void miscount() {
    const int step = is_any({"mbarrier.init"})                                        ? 1
                     : has(".expect_tx")                                              ? 16
                     : is_block_barrier() || is_any({"bar.arrive", "barrier.arrive"}) ? 32
                                                                                      : 0;
    const std::size_t comma = operands_.rfind(',');
    if (step == 0 || comma == std::string_view::npos) return;
    for (const int change : {step, -step}) {
      add(fmt::format("{} counts {:+}", name(), change),
          fmt::format("{{ .reg .b32 miscount; add.s32 miscount, {}, {}; {} {}, miscount; }}",
                      operands_.substr(comma + 1), change, opcode_, operands_.substr(0, comma)));
    }
  }

  std::string_view opcode_;
  std::string_view operands_;
  std::vector<Edit> edits_;
};

}  // namespace

std::vector<Edit> edits_of(std::string_view opcode, std::string_view operands) {
  return Editor(opcode, operands).all();
}

}  // namespace flatir::bench
