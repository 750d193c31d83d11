#include <flatir/ir/builtins.h>
#include <flatir/ir/module.h>
#include <flatir/schema/module_generated.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <mutex>

namespace flatir::ir {

/// A function, or the bytes that will be one once somebody asks.
struct Module::Entry {
  Entry(std::string_view name, Bytes bytes, std::uint32_t version)
      : name(name), bytes(std::move(bytes)), version(version) {}
  explicit Entry(const Function& function)
      : name(function.name()), tree(std::make_unique<Result<Tree>>(function.tree())) {}

  std::string name;
  Bytes bytes;
  /// Of the file that the bytes are from.
  std::uint32_t version = kFormatVersion;
  mutable std::once_flag once;
  mutable std::unique_ptr<Result<Tree>> tree;
};

namespace {

using ByteVector = flatbuffers::Vector<std::uint8_t>;

constexpr std::size_t kIdentifierEnd = 8;

Bytes slice(const Bytes& file, const ByteVector& part) {
  return file.slice(part.data() - file.data(), part.size());
}

/// The oldest format version that can hold a tree. Whatever the format gains is tested for here.
std::uint32_t oldest_version(const Tree& tree) {
  std::uint32_t version = tree.nodes().imported_files.empty() ? 1 : 2;
  const std::span entries = tree.nodes().entries;
  for (std::size_t id = 0; id < entries.size(); ++id) {
    if (entries[id].kind == Kind::PrimType)
      version = std::max(version, tree[id].to<Type>().prim().info().format_version);
  }
  return version;
}

template <class Root>
Result<Tree> open_tree(const Bytes& bytes, std::uint32_t version, std::string_view what) {
  Result<Tree> tree = Tree::verified(bytes);
  if (tree && !tree->root().is<Root>())
    tree = error(Code::DamagedFile, "its root is of the wrong kind");
  if (tree && version < kFormatVersion && oldest_version(*tree) > version) {
    tree = error(Code::DamagedFile, "it needs format version {}, but the file has version {}",
                 oldest_version(*tree), version);
  }
  if (tree || tree.error().code != Code::DamagedFile) return tree;
  tree.error().message = fmt::format("{} is damaged: {}", what, tree.error().message);
  return tree;
}

Result<std::optional<Tree>> open_dict(const Bytes& file, const ByteVector* part,
                                      std::uint32_t version) {
  if (part == nullptr) return std::nullopt;
  return std::optional(TRY(open_tree<Dict>(slice(file, *part), version, "a table of attributes")));
}

/// The generated verifier would also verify every nested tree, and under its default limits.
bool verify_directory(const Bytes& bytes) {
  using flatbuffers::Table;
  flatbuffers::Verifier verifier(bytes.data(), bytes.size(), /*_max_depth=*/8, bytes.size());
  const auto vector = [&](const Table& table, flatbuffers::voffset_t field, auto element) {
    return table.VerifyOffset(verifier, field) &&
           verifier.VerifyVector(
               table.GetPointer<const flatbuffers::Vector<decltype(element)>*>(field));
  };
  const auto function = [&](const Table& table) {
    return table.VerifyTableStart(verifier) &&
           table.VerifyOffsetRequired(verifier, fb::Function::VT_NAME) &&
           verifier.VerifyString(
               table.GetPointer<const flatbuffers::String*>(fb::Function::VT_NAME)) &&
           table.CheckField(fb::Function::VT_TREE) &&
           vector(table, fb::Function::VT_TREE, std::uint8_t()) && verifier.EndTable();
  };

  if (verifier.VerifyOffset(std::size_t{0}) == 0) return false;
  const auto& root = *flatbuffers::GetRoot<Table>(bytes.data());
  const fb::Module& module = *fb::GetModule(bytes.data());
  const bool fields = root.VerifyTableStart(verifier) &&
                      root.VerifyField<std::uint32_t>(verifier, fb::Module::VT_FORMAT_VERSION, 4) &&
                      vector(root, fb::Module::VT_FUNCTIONS, std::uint32_t()) &&
                      vector(root, fb::Module::VT_ATTRS, std::uint8_t()) &&
                      vector(root, fb::Module::VT_GLOBAL_INFOS, std::uint8_t()) &&
                      vector(root, fb::Module::VT_IMAGES, std::uint32_t()) &&
                      verifier.VerifyVectorOfTables(module.images());
  if (!fields || module.functions() == nullptr) return fields;
  return std::all_of(
      module.functions()->begin(), module.functions()->end(),
      [&](const auto* entry) { return function(*reinterpret_cast<const Table*>(entry)); });
}

/// Names are sorted by this, since integers compare several times faster than text.
std::pair<std::uint32_t, std::string_view> sort_key(std::string_view name) {
  return {static_cast<std::uint32_t>(std::hash<std::string_view>()(name)), name};
}

Attrs attrs_of(const std::optional<Tree>& tree) {
  return tree ? Attrs(tree->root().to<Dict>()) : Attrs();
}

}  // namespace

std::optional<std::string_view> Function::global_symbol() const {
  return attrs().string(attr::kGlobalSymbol);
}

bool Function::is_kernel() const { return attrs().flag(attr::kKernel); }

bool Function::on_device() const { return is_kernel() || attrs().flag(attr::kDeviceFunction); }

Module::Module(Function function) { *this = with_function(std::move(function)); }

Result<Module> Module::of(std::vector<Function> functions) {
  return Module().with_functions(std::move(functions));
}

bool Module::recognises(std::string_view bytes) {
  // No script starts with a NUL among its first four bytes, and every module's root offset has one.
  const std::string_view root = bytes.substr(0, 4);
  return root.find('\0') != std::string_view::npos && bytes.size() >= 4 &&
         std::string_view(fb::ModuleIdentifier()).starts_with(bytes.substr(4, 4));
}

Result<Module> Module::open(const Bytes& given) {
  if (given.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return error(Code::Limit, "the module is larger than the limit of 2 GiB");
  }
  if (!recognises(given.view())) return error(Code::DamagedFile, "this is not a flatir module");
  const bool aligned = reinterpret_cast<std::uintptr_t>(given.data()) % 8 == 0;
  const Bytes bytes = aligned ? given : Bytes::copy_of(given.view());
  if (bytes.size() < kIdentifierEnd || !verify_directory(bytes)) {
    return error(Code::DamagedFile, "the module is cut off or damaged");
  }
  const fb::Module& stored = *fb::GetModule(bytes.data());
  const std::uint32_t version = stored.format_version();
  if (version > kFormatVersion) {
    return error(Code::NewerFormat,
                 "the module has format version {}, and this flatir reads up to {}", version,
                 kFormatVersion)
        .help("upgrade flatir");
  }
  if (version == 0) return error(Code::DamagedFile, "the module has no format version");

  Module module;
  module.entries_.reserve(stored.functions() != nullptr ? stored.functions()->size() : 0);
  std::size_t claimed = 0;
  for (std::size_t i = 0; stored.functions() != nullptr && i < stored.functions()->size(); ++i) {
    const fb::Function& function = *stored.functions()->Get(i);
    claimed += function.name()->size() + function.tree()->size();
    if (claimed > bytes.size()) return error(Code::DamagedFile, "the module's functions overlap");
    module.entries_.push_back(std::make_shared<Entry>(function.name()->string_view(),
                                                      slice(bytes, *function.tree()), version));
  }
  for (std::size_t i = 0; stored.images() != nullptr && i < stored.images()->size(); ++i) {
    const fb::Image& image = *stored.images()->Get(i);
    claimed += image.arch()->size();
    if (image.kind() > fb::ImageKind::MAX || claimed > bytes.size()) {
      return error(Code::DamagedFile, "the module has a damaged image");
    }
    module.images_.push_back(
        {static_cast<Image::Kind>(image.kind()), image.arch()->str(), slice(bytes, *image.data())});
  }
  module.attrs_ = TRY(open_dict(bytes, stored.attrs(), version));
  module.global_infos_ = TRY(open_dict(bytes, stored.global_infos(), version));
  TRY(module.index_names());
  return module;
}

Result<Module> Module::load(const std::string& path) { return open(TRY(read_file(path))); }

Result<std::uint32_t> Module::format_version() const {
  std::uint32_t version = 1;
  for (std::size_t i = 0; i < size(); ++i) {
    const Function function = TRY(at(i));
    version = std::max(version, oldest_version(function.tree()));
  }
  if (attrs_) version = std::max(version, oldest_version(*attrs_));
  if (global_infos_) version = std::max(version, oldest_version(*global_infos_));
  return version;
}

Result<Bytes> Module::serialize() const {
  const std::uint32_t version = TRY(format_version());
  const std::vector<Function> all = TRY(functions());
  std::size_t size = 1024;
  for (const Function& function : all)
    size += function.tree().bytes().size() + function.name().size() + 64;
  for (const Image& image : images_) size += image.data.size() + 64;
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return error(Code::Limit, "the module is larger than the limit of 2 GiB");
  }

  flatbuffers::FlatBufferBuilder out(size);
  const auto nest = [&](const Bytes& bytes) {
    out.ForceVectorAlignment(bytes.size(), 1, 8);
    return out.CreateVector(bytes.data(), bytes.size());
  };
  const auto nest_dict = [&](const std::optional<Tree>& tree) {
    return tree && !attrs_of(tree).empty() ? nest(tree->bytes()) : 0;
  };
  std::vector<flatbuffers::Offset<fb::Function>> functions;
  for (const Function& function : all) {
    const auto tree = nest(function.tree().bytes());
    functions.push_back(fb::CreateFunction(out, out.CreateString(function.name()), tree));
  }
  std::vector<flatbuffers::Offset<fb::Image>> images;
  for (const auto& [kind, arch, data] : images_) {
    const auto nested = nest(data);
    images.push_back(
        fb::CreateImage(out, static_cast<fb::ImageKind>(kind), out.CreateString(arch), nested));
  }
  const auto attrs = nest_dict(attrs_);
  const auto infos = nest_dict(global_infos_);
  const auto directory = out.CreateVector(functions);
  fb::FinishModuleBuffer(
      out, fb::CreateModule(out, version, directory, attrs, infos, out.CreateVector(images)));
  const auto buffer = std::make_shared<flatbuffers::DetachedBuffer>(out.Release());
  return Bytes(buffer, {reinterpret_cast<const char*>(buffer->data()), buffer->size()});
}

Result<> Module::save(const std::string& path) const {
  return write_file(path, TRY(serialize()).view());
}

std::string_view Module::name(std::size_t index) const { return entries_[index]->name; }

Result<Function> Module::at(std::size_t index) const {
  if (index >= size()) return error(Code::NotFound, "the module has only {} functions", size());
  const Entry& entry = *entries_[index];
  std::call_once(entry.once, [&] {
    if (entry.tree) return;
    entry.tree = std::make_unique<Result<Tree>>(open_tree<FunctionDef>(
        entry.bytes, entry.version, fmt::format("the function `{}`", entry.name)));
  });
  return Function(entry.name, TRY(*entry.tree));
}

Result<Function> Module::operator[](std::string_view name) const {
  if (const auto index = find(name)) return at(*index);
  constexpr std::size_t kListed = 8;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(size(), kListed); ++i)
    names.push_back(in_backticks(this->name(i)));
  return error(Code::NotFound, "the module has no function `{}`", name)
      .note(size() == 0 ? "it is empty"
                        : "it has " + comma_list(names) + (size() > kListed ? " and more" : ""));
}

Result<std::vector<Function>> Module::functions() const {
  std::vector<Function> all;
  all.reserve(size());
  for (std::size_t i = 0; i < size(); ++i) all.push_back(TRY(at(i)));
  return all;
}

Attrs Module::attrs() const { return attrs_of(attrs_); }
Attrs Module::global_infos() const { return attrs_of(global_infos_); }

Module Module::with_function(Function function) const {
  Module changed = *this;
  changed.images_.clear();
  const auto entry = std::make_shared<Entry>(std::move(function));
  if (const auto index = find(entry->name)) {
    changed.entries_[*index] = entry;
  } else {
    const auto place = std::ranges::lower_bound(changed.by_name_, sort_key(entry->name), {},
                                                [&](std::size_t i) { return sort_key(name(i)); });
    changed.by_name_.insert(place, size());
    changed.entries_.push_back(entry);
  }
  return changed;
}

Result<Module> Module::with_functions(std::vector<Function> functions) const {
  Module changed;
  changed.attrs_ = attrs_;
  changed.global_infos_ = global_infos_;
  for (Function& function : functions) {
    changed.entries_.push_back(std::make_shared<Entry>(std::move(function)));
  }
  TRY(changed.index_names());
  return changed;
}

Module Module::with_attrs(Tree attrs) const {
  Module changed = *this;
  changed.attrs_ = std::move(attrs);
  return changed;
}

Module Module::with_global_infos(Tree infos) const {
  Module changed = *this;
  changed.global_infos_ = std::move(infos);
  return changed;
}

Module Module::with_images(std::vector<Image> images) const {
  Module changed = *this;
  changed.images_ = std::move(images);
  return changed;
}

Result<Module> Module::stripped() const {
  std::vector<Function> all = TRY(functions());
  for (Function& function : all) function = {function.name(), function.tree().stripped()};
  Module changed = TRY(with_functions(std::move(all))).with_images(images_);
  if (attrs_) changed.attrs_ = attrs_->stripped();
  if (global_infos_) changed.global_infos_ = global_infos_->stripped();
  return changed;
}

std::optional<std::size_t> Module::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(
      by_name_, sort_key(name), {}, [&](std::size_t i) { return sort_key(this->name(i)); });
  if (found == by_name_.end() || this->name(*found) != name) return std::nullopt;
  return *found;
}

Result<> Module::index_names() {
  struct Keyed {
    std::uint32_t hash;
    std::uint32_t index;
  };
  std::vector<Keyed> order(size());
  for (std::uint32_t i = 0; i < size(); ++i) order[i] = {sort_key(name(i)).first, i};
  std::ranges::sort(order, [&](Keyed a, Keyed b) {
    return a.hash != b.hash ? a.hash < b.hash : name(a.index) < name(b.index);
  });
  const auto twin = std::ranges::adjacent_find(
      order, [&](Keyed a, Keyed b) { return a.hash == b.hash && name(a.index) == name(b.index); });
  if (twin != order.end()) {
    return error(Code::Redefinition, "the module has two functions called `{}`", name(twin->index));
  }
  by_name_.resize(size());
  std::ranges::transform(order, by_name_.begin(), &Keyed::index);
  return {};
}

}  // namespace flatir::ir
