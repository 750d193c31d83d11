#include <flatir/support/dynamic_library.h>

#include <dlfcn.h>
#include <link.h>

namespace flatir {

Result<DynamicLibrary> DynamicLibrary::open(const std::string& name) {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) return error(Code::Driver, "{}", ::dlerror());
  return DynamicLibrary(handle);
}

Result<void*> DynamicLibrary::address_of(const char* symbol) const {
  void* address = ::dlsym(handle_, symbol);
  if (address == nullptr) return error(Code::Driver, "{} has no {}", path(), symbol);
  return address;
}

std::string DynamicLibrary::path() const {
  const link_map* loaded = nullptr;
  ::dlinfo(handle_, RTLD_DI_LINKMAP, &loaded);
  return loaded->l_name;
}

}  // namespace flatir
