// `flatir exec`: any program, with the simulator as its GPU.

#include <flatir/cli/console.h>
#include <flatir/cli/exec/child.h>
#include <flatir/cli/exec/recordings.h>
#include <flatir/engine/lint_names.h>
#include <flatir/ir/arch.h>
#include <flatir/sim/chips.h>

#include <sys/wait.h>

#include <cstring>

namespace flatir::cli {
namespace {

/// Shows each finding as it comes, once for each set of lines, whichever process has it.
class Listener {
 public:
  Listener(Console& console, std::optional<Recordings> recordings)
      : console_(console), recordings_(std::move(recordings)) {}

  void hear(sim::exec::News& news) {
    has_launched_ |= news.has_launched;
    if (news.status) console_.status().show(*news.status);
    for (Diagnostic& diagnostic : news.diagnostics) show(std::move(diagnostic));
    for (const std::string& note : news.notes) {
      if (said_.insert(note).second) console_.say("note: " + note);
    }
    if (!news.recording || !recordings_) return;
    if (const Result<> written = recordings_->add(*news.recording); !written) show(written.error());
  }

  void finish(bool expects_kernels) {
    console_.status().clear();
    if (expects_kernels && !has_launched_ && errors_ == 0) {
      Diagnostic idle =
          error(Code::Simulation, "the program launched no kernel on the simulator")
              .help("see that it does not skip its GPU work, or clear its children's environment");
      idle.severity = Severity::Warning;
      show(std::move(idle));
    }
    for (const auto& [name, count] : counts_by_name_) {
      if (count > kShownOfEachName)
        console_.say(fmt::format("note: of {} `{}` findings on different lines, only {} were shown",
                                 count, name, kShownOfEachName));
    }
    for (const std::string& line :
         recordings_ ? recordings_->summary() : std::vector<std::string>())
      console_.say("flatir exec: " + line);
    if (errors_ + warnings_ == 0) return;
    console_.say(fmt::format("flatir exec: {} error{}, {} warning{}", errors_,
                             errors_ == 1 ? "" : "s", warnings_, warnings_ == 1 ? "" : "s"));
  }

  [[nodiscard]] bool passes(bool deny_warnings) const {
    return errors_ == 0 && (warnings_ == 0 || !deny_warnings);
  }

 private:
  static constexpr std::size_t kShownOfEachName = 10;

  void show(Diagnostic diagnostic) {
    if (!said_.insert(sim::exec::identity_of(diagnostic)).second) return;
    ++(diagnostic.severity == Severity::Error ? errors_ : warnings_);
    if (console_.format() == MessageFormat::Human && diagnostic.finding &&
        ++counts_by_name_[diagnostic.finding->name] > kShownOfEachName)
      return;
    sim::exec::read_sources(diagnostic, console_.sources());
    console_.report(std::move(diagnostic));
  }

  Console& console_;
  std::optional<Recordings> recordings_;
  std::set<std::string> said_;
  std::map<std::string, std::size_t> counts_by_name_;
  std::size_t errors_ = 0;
  std::size_t warnings_ = 0;
  bool has_launched_ = false;
};

Result<sim::exec::Settings> settings_for(const ExecOptions& options) {
  const std::optional<sim::DeviceModel> model = sim::model_for(options.arch);
  if (!model) {
    return error(Code::Usage, "the simulator has no card for `{}`", options.arch)
        .help("name a target such as sm_80, sm_90 or sm_100");
  }
  if (!options.record.empty() && !ir::parse_arch(sim::chip_of(*model).arch))
    return error(Code::Usage, "a golden case cannot name {}, so it cannot be recorded",
                 options.arch);
  sim::exec::Settings settings{
      .arch = options.arch,
      .options{.check = options.check || options.checking.implies_check(),
               .seed = options.seed,
               .allow = options.checking.allow,
               .deny = options.checking.deny},
      .record_bytes = options.record.empty() ? 0 : options.record_mib << 20};
  settings.options.max_steps = options.max_steps.value_or(settings.options.max_steps);
  TRY(engine::check_lint_names(settings.options));
  return settings;
}

}  // namespace

Answer exec(Console& console, const ExecOptions& options) {
  if (options.command.empty()) return error(Code::Usage, "put `--` before the program to run");
  sim::exec::Settings settings = TRY(settings_for(options));
  settings.shows_progress = console.status().is_enabled();
  if (std::getenv(sim::exec::kSessionVariable) != nullptr)
    return error(Code::Usage, "this already runs under `flatir exec`, which cannot be nested");
  std::optional<Recordings> recordings;
  if (settings.record_bytes != 0)
    recordings = TRY(Recordings::open(options.record, settings.record_bytes));

  Listener listener(console, std::move(recordings));
  const Result<int> status =
      run_child(options.command, settings, [&](sim::exec::News& news) { listener.hear(news); });
  if (!status) {
    if (status.error().code == Code::NotFound) console.exit_status = kNoSuchProgram;
    if (status.error().code == Code::Launch) console.exit_status = kCannotRun;
    return status.error();
  }
  if (WIFSIGNALED(*status))
    console.say(fmt::format("flatir exec: the program was ended by a signal: {}",
                            ::strsignal(WTERMSIG(*status))));
  listener.finish(*status == 0 && (settings.options.check || settings.record_bytes != 0));
  if (*status == 0) return listener.passes(options.deny_warnings);
  console.exit_status = WIFSIGNALED(*status) ? 128 + WTERMSIG(*status) : WEXITSTATUS(*status);
  return false;
}

}  // namespace flatir::cli
