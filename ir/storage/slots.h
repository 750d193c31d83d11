#pragma once

// Internal: the fields of a node that is about to be written. They own nothing, because a pass
// writes every node of a function.

#include <flatir/ir/builder.h>

#include <array>
#include <memory_resource>

namespace flatir::ir {

struct Slot {
  enum class Form : std::uint8_t { Absent, Word, Bits, Text, Ids };

  Form form;
  /// The value of a word or of 64 bits, or else how many bytes `data` has.
  std::uint64_t number;
  const char* data;

  /// Empty text is left out, and so is an empty list.
  static Slot of(std::string_view text) {
    return {text.empty() ? Form::Absent : Form::Text, text.size(), text.data()};
  }
  static Slot of(std::span<const std::uint32_t> ids) {
    return {ids.empty() ? Form::Absent : Form::Ids, ids.size_bytes(),
            reinterpret_cast<const char*>(ids.data())};
  }
  static Slot of(std::uint32_t word) { return {Form::Word, word, nullptr}; }
  static Slot of(std::uint64_t bits) { return {Form::Bits, bits, nullptr}; }
  static Slot of(std::monostate /*absent*/) { return {Form::Absent, 0, nullptr}; }

  [[nodiscard]] bool is_outside() const { return form == Form::Text || form == Form::Ids; }
  [[nodiscard]] std::string_view payload() const { return {data, number}; }
  bool operator==(const Slot& other) const {
    return form == other.form &&
           (is_outside() ? payload() == other.payload() : number == other.number);
  }
};

class Slots {
 public:
  explicit Slots(std::span<const Field> fields) {
    for (const Field& field : fields)
      slots_.at(size_++) = std::visit([](const auto& value) { return Slot::of(value); }, field);
  }

  explicit Slots(Node node) {
    using enum FieldInfo::Shape;
    for (const FieldInfo& field : fields_of(node.kind())) {
      const auto position = static_cast<int>(size_);
      Slot& slot = slots_[size_++];
      switch (field.shape) {
        case Child:
          slot = node.has(position) ? Slot::of(node.word(position)) : Slot::of(std::monostate());
          break;
        case Children: {
          // A vector is stored as a string is, but for the size of its elements.
          const std::string_view ids = node.text(position);
          slot = {ids.empty() ? Slot::Form::Absent : Slot::Form::Ids, ids.size() * kId, ids.data()};
          break;
        }
        case Word: slot = Slot::of(node.word(position)); break;
        case Bits: slot = Slot::of(node.bits(position)); break;
        case Text: slot = Slot::of(node.text(position)); break;
      }
    }
  }

  /// The fields of `node` with `map(child, field)`, an id, in place of each child. The new lists of
  /// ids live in `arena`.
  template <class Map>
  Slots(Node node, std::pmr::memory_resource& arena, const Map& map) : Slots(node) {
    Slot* slot = slots_.data();
    for (const FieldInfo& field : fields_of(node.kind())) {
      if (slot->form == Slot::Form::Ids) {
        const List<Node> children(&node.nodes(), reinterpret_cast<const unsigned char*>(slot->data),
                                  slot->number / kId);
        auto* id = static_cast<std::uint32_t*>(arena.allocate(slot->number, kId));
        slot->data = reinterpret_cast<const char*>(id);
        for (const Node child : children) *id++ = map(child, field);
      } else if (slot->form == Slot::Form::Word && field.shape == FieldInfo::Shape::Child) {
        slot->number = map(Node(&node.nodes(), slot->number), field);
      }
      ++slot;
    }
  }

  [[nodiscard]] const Slot* begin() const { return slots_.data(); }
  [[nodiscard]] const Slot* end() const { return slots_.data() + size_; }

 private:
  static constexpr std::size_t kId = sizeof(std::uint32_t);

  std::array<Slot, 7> slots_;
  std::size_t size_ = 0;
};

}  // namespace flatir::ir
