// flatir::ir alone is enough to read a script.
#include <flatir/ir/script.h>

int main() { return flatir::ir::parse_script("@T.function\ndef f(): pass") ? 0 : 1; }
