#pragma once

#include <flatir/sim/machine/lanes.h>

#include <cstddef>
#include <vector>

namespace flatir::sim::model {

/// A binary relation on the numbers below a size, as a matrix of bits.
class Relation {
 public:
  explicit Relation(std::size_t size)
      : size_(size), words_((size + 63) / 64), bits_(size * words_) {}

  [[nodiscard]] bool operator()(std::size_t from, std::size_t to) const {
    return (bits_[from * words_ + to / 64] >> to % 64 & 1) != 0;
  }
  void add(std::size_t from, std::size_t to) {
    bits_[from * words_ + to / 64] |= u64{1} << to % 64;
  }

  friend Relation operator|(Relation left, const Relation& right) {
    for (std::size_t at = 0; at < left.bits_.size(); ++at) left.bits_[at] |= right.bits_[at];
    return left;
  }
  friend Relation operator&(Relation left, const Relation& right) {
    for (std::size_t at = 0; at < left.bits_.size(); ++at) left.bits_[at] &= right.bits_[at];
    return left;
  }

  /// One step in this relation, and then one in `next`.
  [[nodiscard]] Relation then(const Relation& next) const {
    Relation both(size_);
    for (std::size_t from = 0; from < size_; ++from) {
      for (std::size_t via = 0; via < size_; ++via) {
        if ((*this)(from, via)) both.add_row(from, next, via);
      }
    }
    return both;
  }

  /// One or more steps, by Warshall's algorithm.
  [[nodiscard]] Relation closure() const {
    Relation closed = *this;
    for (std::size_t via = 0; via < size_; ++via) {
      for (std::size_t from = 0; from < size_; ++from) {
        if (closed(from, via)) closed.add_row(from, closed, via);
      }
    }
    return closed;
  }

 private:
  void add_row(std::size_t row, const Relation& source, std::size_t source_row) {
    for (std::size_t word = 0; word < words_; ++word)
      bits_[row * words_ + word] |= source.bits_[source_row * words_ + word];
  }

  std::size_t size_;
  std::size_t words_;
  std::vector<u64> bits_;
};

}  // namespace flatir::sim::model
