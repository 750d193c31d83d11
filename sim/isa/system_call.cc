#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/print_format.h>
#include <flatir/sim/isa/system_call.h>
#include <flatir/sim/machine/cluster.h>

#include <cstring>

namespace flatir::sim {
namespace {

/// The thread for which a system call works. The call reads memory as the thread would, and uses
/// all that it reads. After a fault it reads zeros, which end every string.
class Caller {
 public:
  Caller(Warp& warp, u32 lane) : warp_(warp), lane_(lane) {}

  [[nodiscard]] bool has_failed() const { return warp_.cluster->report.fault().has_value(); }

  u64 number(u64 address, u32 bytes) {
    u64 bits = 0;
    if (const std::byte* data = find(address, bytes)) {
      std::memcpy(&bits, data, bytes);
      note_use(address, data, bytes);
    }
    return bits;
  }
  u64 argument(const Address& variable, u32 bytes = 8) {
    return number(variable.of(warp_, lane_), bytes);
  }

  std::string string(u64 address, u64 limit = UINT64_MAX) {
    if (address == 0) return std::string(std::string_view("(null)").substr(0, limit));
    std::string text;
    while (text.size() < limit && !text.ends_with('\0')) {
      const std::byte* data = find(address + text.size(), 1);
      if (data == nullptr) return {};
      text += static_cast<char>(*data);
    }
    if (!text.empty()) note_use(address, find(address, 1), text.size());
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }

  void give(const Address& variable, s32 result) {
    const u64 address = variable.of(warp_, lane_);
    std::byte* data = locate(warp_, lane_, Window::Local, address, {4, 4, true});
    if (data == nullptr) return;
    std::memcpy(data, &result, sizeof result);
    if (warp_.holds_undefined) warp_.checker->undefined.define_local(warp_, {data, sizeof result});
  }

  void print(std::string_view text) {
    warp_.cluster->steps += text.size();
    warp_.cluster->report.printout.add(text);
  }

  void refuse(std::string_view why) {
    warp_.fail(Kind::Unsupported, warp_.site(lane_),
               fmt::format("cannot simulate printf: {}", why));
  }

 private:
  const std::byte* find(u64 address, u32 bytes) {
    ++warp_.cluster->steps;
    return has_failed() ? nullptr : locate(warp_, lane_, Window::Generic, address, {bytes, bytes});
  }

  void note_use(u64 address, const std::byte* data, u64 bytes) {
    // The checker does not follow the stores that lead to a trap.
    if (warp_.checker == nullptr || warp_.instruction().doomed) return;
    Checker& checker = *warp_.checker;
    Touch touch = checker.by(warp_, lane_bit(lane_), {});
    checker.touch(touch, address, bytes);
    checker.undefined.require_written(touch);
    if (space_of(address) == Space::Local && warp_.holds_undefined)
      checker.undefined.require_local(warp_, lane_, {data, bytes});
  }

  Warp& warp_;
  u32 lane_;
};

/// One thread's `vprintf`. Its arguments lie in a buffer, each aligned to its size.
class Printer {
 public:
  Printer(Caller& caller, u64 buffer) : caller_(caller), buffer_(buffer) {}

  /// Returns how many arguments it has taken.
  Result<s32> print(std::string_view format) {
    constexpr s32 kMaxArguments = 32;
    std::string text;
    while (!format.empty() && !caller_.has_failed()) {
      if (const std::size_t plain = std::min(format.find('%'), format.size()); plain != 0) {
        text += format.substr(0, plain);
        format.remove_prefix(plain);
      } else if (format.starts_with("%%") || taken_ >= kMaxArguments) {
        // Once the arguments are used up, conversions are printed as they stand.
        text += '%';
        format.remove_prefix(format.starts_with("%%") ? 2 : 1);
      } else {
        text += TRY(convert(TRY(Conversion::take(format))));
      }
    }
    if (!caller_.has_failed()) caller_.print(text);
    return taken_;
  }

 private:
  Result<std::string> convert(Conversion conversion) {
    while (conversion.has_star()) conversion.fill_star(static_cast<s32>(next_argument(4)));
    const u64 bits = next_argument(conversion.argument_bytes());
    if (conversion.type != 's') return conversion.render(bits);
    return conversion.render(caller_.string(bits, conversion.precision.value_or(UINT64_MAX)));
  }

  u64 next_argument(u32 bytes) {
    ++taken_;
    offset_ = round_up(offset_, bytes) + bytes;
    return caller_.number(buffer_ + offset_ - bytes, bytes);
  }

  Caller& caller_;
  u64 buffer_;
  u64 offset_ = 0;
  s32 taken_ = 0;
};

/// `int vprintf(const char* format, void* arguments)`
void print_formatted(Decoder& d, const std::vector<Address>& variables) {
  d.emit([result = variables[0], format = variables[1], buffer = variables[2]](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      Caller caller(warp, lane);
      const u64 start = caller.argument(format);
      Printer printer(caller, caller.argument(buffer));
      const Result<s32> taken = start != 0 ? printer.print(caller.string(start)) : -1;
      taken ? caller.give(result, *taken) : caller.refuse(taken.error().message);
      if (caller.has_failed()) return Step::Fault;
    }
    return Step::Next;
  });
}

/// `void __assertfail(const char* expression, const char* file, unsigned line,
/// const char* function, size_t character_bytes)`
void fail_assertion(Decoder& d, const std::vector<Address>& variables) {
  Instruction& stop = d.emit([variables](Warp& warp) {
    Caller caller(warp, first_lane(warp.active));
    const std::string expression = caller.string(caller.argument(variables[0]));
    const std::string file = caller.string(caller.argument(variables[1]));
    const u64 line = caller.argument(variables[2], 4);
    const std::string function = caller.string(caller.argument(variables[3]));
    warp.cluster->report.fail_assertion(fmt::format("the assertion `{}` failed at {}:{}, in `{}`",
                                                    expression, file, line, function),
                                        warp.site());
    return Step::Fault;
  });
  stop.falls_through = false;
  stop.doomed = !stop.guard;
}

}  // namespace

std::span<const SystemCall> system_calls() {
  static constexpr SystemCall kCalls[] = {
      {"vprintf", 3, print_formatted},
      {"__assertfail", 5, fail_assertion},
  };
  return kCalls;
}

}  // namespace flatir::sim
