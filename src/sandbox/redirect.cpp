#include "redirect.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

#include "call_numbers.hpp"
#include "gpudiag/support/clock.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag {
namespace {

/// O_TMPFILE, less O_DIRECTORY.
constexpr unsigned unnamed_file = 020000000;

std::string link_in_proc(int thread, int descriptor) {
  return descriptor == AT_FDCWD ? format("/proc/{}/cwd", thread) : format("/proc/{}/fd/{}", thread, descriptor);
}

std::string target_of(const std::string& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored);
}

bool is(const Location& location, Location::Layer layer) { return location.error == 0 && location.layer == layer; }
bool is_real(const Location& location) { return is(location, Location::Layer::lower); }
bool is_outside(const Location& location) { return is(location, Location::Layer::outside); }
int may_write(const Location& file) { return access(file.path.c_str(), W_OK) == 0 ? 0 : errno; }

}  // namespace

unsigned Redirect::flags() const {
  return call_.flags == FileCall::none ? 0 : static_cast<unsigned>(tracee_.argument(call_.flags));
}

bool Redirect::follows_links() const { return call_.follows_links && (flags() & AT_SYMLINK_NOFOLLOW) == 0; }

Redirect::Named Redirect::find_text(const std::string& text, int folder, bool follow) {
  Named named;
  named.text = text;
  const auto base = starts_with(text, "/") ? "/" : target_of(link_in_proc(tracee_.thread(), folder));
  if (!starts_with(base, "/")) {
    named.error = base.empty() ? EBADF : ENOTDIR;
    return named;
  }
  const bool names_a_folder = ends_with(text, "/");
  static_cast<Location&>(named) =
      overlay_.find(starts_with(text, "/") ? text : base + "/" + text, follow || names_a_folder, tracee_.thread());
  if (names_a_folder && named.exists() && !named.is_folder()) named.error = ENOTDIR;
  return named;
}

Redirect::Named Redirect::find(FileCall::Name name, bool follow) {
  const int folder = name.folder == FileCall::none ? AT_FDCWD : static_cast<int>(tracee_.argument(name.folder));
  const Address address = name.path == FileCall::none ? 0 : tracee_.argument(name.path);
  const auto text = address == 0 ? "" : tracee_.read_text(address);
  if (text && !text->empty()) return find_text(*text, folder, follow);
  Named named;
  const bool may_be_empty = call_.action != FileCall::Action::open && (flags() & AT_EMPTY_PATH) != 0;
  named.is_open_file = text && name.folder != FileCall::none && (address == 0 || may_be_empty);
  if (!named.is_open_file) {
    named.error = text ? ENOENT : EFAULT;
    return named;
  }
  // An open file is what it was opened as, whatever has become of its name.
  const auto real = target_of(link_in_proc(tracee_.thread(), folder));
  const bool has_a_name = starts_with(real, "/") && !ends_with(real, " (deleted)");
  const bool is_the_users =
      has_a_name && overlay_.seen_as(real) == real && !is_outside(overlay_.find(real, false, tracee_.thread()));
  named.path = real;
  named.layer = is_the_users ? Location::Layer::lower : Location::Layer::outside;
  return named;
}

void Redirect::answer(long result) {
  tracee_.skip(result);
  is_answered = true;
}

bool Redirect::fails(int error) {
  if (error != 0) answer(-error);
  return error != 0;
}

void Redirect::set_text(int argument, std::string_view text) {
  const Address address = tracee_.push(text);
  if (is_answered || fails(address == 0 ? EFAULT : 0)) return;
  tracee_.set_argument(argument, address);
  has_other_arguments = true;
}

void Redirect::send(FileCall::Name name, const Named& to) {
  if (is_outside(to) && !to.rerouted) return;
  set_text(name.path, overlay_.real_path(to) + (ends_with(to.text, "/") ? "/" : ""));
}

bool Redirect::prepare_to_make(const Named& file) {
  if (is_outside(file)) return true;
  return !fails(file.error) && !fails(file.exists() ? EEXIST : overlay_.prepare_to_make(file));
}

void Redirect::note_written(const Location& file) {
  if (file.exists() && run_.made_files.count(file.path) == 0) return;
  auto& made = run_.made_files[file.path];
  const auto missed = run_.first_missed.find(file.path);
  if (made.times_written++ == 0 && missed != run_.first_missed.end())
    made.missed_for = monotonic_now() - missed->second;
}

void Redirect::read(const Named& file) {
  constexpr std::size_t most_remembered = 1 << 18;
  if (!file.exists() && run_.first_missed.size() < most_remembered)
    run_.first_missed.emplace(file.path, monotonic_now());
  if (!file.rerouted || fails(file.error) || fails(file.exists() ? 0 : ENOENT)) return;
  send(call_.name, file);
}

/// A real folder has the time of its last change in the overlay. Python, for one, lists it again only then.
void Redirect::read_status() {
  const auto file = find(call_.name, follows_links());
  read(file);
  struct stat mirror {};
  if (is_answered || !is_real(file) || stat(overlay_.mirror_of(file.path).c_str(), &mirror) != 0) return;
  constexpr Address time_in_statx = 112;
  const Address field = call_.number == call_number::statx
                            ? tracee_.argument(4) + time_in_statx
                            : tracee_.argument(call_.name.path + 1) + offsetof(struct stat, st_mtim);
  at_return = [field, time = mirror.st_mtim](Tracee& tracee, const Tracee&) {
    if (tracee.result() == 0) tracee.write(field, {reinterpret_cast<const char*>(&time), sizeof time});
  };
}

void Redirect::read_link() {
  const auto link = find(call_.name, false);
  const auto real = is_outside(link) && S_ISLNK(link.mode) ? target_of(link.path) : "";
  const auto seen = overlay_.seen_as(real);
  if (seen == real) return read(link);
  const auto text = seen.substr(0, tracee_.argument(call_.name.path + 2));
  answer(tracee_.write(tracee_.argument(call_.name.path + 1), text) ? static_cast<long>(text.size()) : -EFAULT);
}

/// shm_open's objects are how a program talks to others, such as the MPS server or another node of a robot.
/// A semaphore is made under one name and linked to another, so one that is new stays in the overlay.
bool Redirect::opens_shared_memory(const Named& file) {
  if (file.parent() != "/dev/shm" || file.rerouted || (flags() & O_NOFOLLOW) == 0 || (flags() & O_RDWR) == 0)
    return false;
  if (file.exists()) return (flags() & O_TRUNC) == 0 || run_.own_shared_memory.count(file.path) != 0;
  if (starts_with(base_name(file.path), "sem.")) return false;
  if ((flags() & O_CREAT) != 0) run_.own_shared_memory.insert(file.path);
  return true;
}

void Redirect::open() {
  const unsigned how = call_.flags == FileCall::none ? O_WRONLY | O_CREAT | O_TRUNC : flags();
  const bool makes = (how & O_CREAT) != 0, must_make = makes && (how & O_EXCL) != 0;
  const bool writes = (how & O_ACCMODE) != O_RDONLY || (how & O_TRUNC) != 0;
  auto file = find(call_.name, (how & O_NOFOLLOW) == 0 && !must_make);
  if ((how & O_PATH) != 0 || (!makes && !writes)) return read(file);
  if (fails(file.error) || opens_shared_memory(file)) return;
  if (is_outside(file)) return send(call_.name, file);
  if (!file.exists()) {
    if (!makes) read(file);
    if (fails(makes ? 0 : ENOENT) || !prepare_to_make(file)) return;
  } else if (fails(must_make ? EEXIST : 0)) {
    return;
  }
  if (writes) note_written(file);
  if (is_real(file) && file.is_folder() && (how & unnamed_file) != 0) {
    const auto inside = overlay_.find(file.path + "/unnamed", false);
    if (!fails(overlay_.prepare_to_make(inside))) set_text(call_.name.path, overlay_.mirror_of(file.path));
    return;
  }
  if (is_real(file) && writes && S_ISREG(file.mode)) {
    if (fails(may_write(file)) || fails(overlay_.copy_up(file, (how & O_TRUNC) == 0))) return;
  }
  send(call_.name, file);
}

void Redirect::make() {
  const auto file = find(call_.name, false);
  if (prepare_to_make(file)) send(call_.name, file);
}

void Redirect::change() {
  auto file = find(call_.name, follows_links());
  if (fails(file.error)) return;
  if (file.is_open_file) {
    if (is_real(file) && run_.own_shared_memory.count(file.path) == 0) answer(0);
    return;
  }
  if (fails(file.exists() ? 0 : ENOENT)) return;
  if (is_real(file) && call_.number == SYS_truncate && fails(file.is_folder() ? EISDIR : may_write(file))) return;
  // A copy of a folder would be of all that it holds, and one of a pipe would lead nowhere.
  if (is_real(file) && !S_ISREG(file.mode) && !S_ISLNK(file.mode)) return answer(0);
  if (!fails(overlay_.copy_up(file))) send(call_.name, file);
}

void Redirect::remove() {
  const bool of_a_folder = call_.action == FileCall::Action::remove_folder || (flags() & AT_REMOVEDIR) != 0;
  const auto file = find(call_.name, false);
  if (fails(file.error)) return;
  if (is_outside(file)) return send(call_.name, file);
  if (is_real(file) && run_.own_shared_memory.erase(file.path) != 0) return;
  if (fails(file.exists() ? 0 : ENOENT)) return;
  if (of_a_folder != file.is_folder()) return answer(of_a_folder ? -ENOTDIR : -EISDIR);
  if (const auto last = base_name(file.text); last == "." || last == "..") return answer(-EINVAL);
  answer(-overlay_.remove(file));
}

void Redirect::rename() {
  const auto from = find(call_.name, false), to = find(call_.second, false);
  if (fails(from.error) || fails(to.error)) return;
  if (is_outside(from) && is_outside(to)) {
    send(call_.name, from);
    return send(call_.second, to);
  }
  const int error = overlay_.rename(from, to, flags());
  if (error == 0 && run_.made_files.erase(from.path) != 0) note_written(to);
  answer(-error);
}

void Redirect::link() {
  auto from = find(call_.name, (flags() & AT_SYMLINK_FOLLOW) != 0);
  const auto to = find(call_.second, false);
  if (fails(from.error) || fails(from.exists() || from.is_open_file ? 0 : ENOENT) || !prepare_to_make(to)) return;
  // Through a second name for a real file, the command could write to it.
  const bool is_through_proc = is_outside(from) && starts_with(from.path, "/proc/");
  if (is_through_proc) {
    const auto real = target_of(from.path);
    if (overlay_.seen_as(real) == real) return answer(-EXDEV);
  } else if (from.is_open_file ? is_real(from) : is_outside(from) != is_outside(to)) {
    return answer(-EXDEV);
  } else if (fails(from.is_folder() ? EPERM : from.is_open_file ? 0 : overlay_.copy_up(from))) {
    return;
  }
  if (!from.is_open_file) send(call_.name, from);
  send(call_.second, to);
}

void Redirect::list() {
  const auto folder = target_of(link_in_proc(tracee_.thread(), static_cast<int>(tracee_.argument(0))));
  if (!overlay_.alters_listing(folder)) return;
  at_return = [&listings = run_.listings, folder](Tracee& tracee, const Tracee& at_entry) {
    listings.correct(tracee, at_entry, folder);
  };
}

void Redirect::get_folder() {
  const auto real = target_of(link_in_proc(tracee_.thread(), AT_FDCWD));
  const auto seen = overlay_.seen_as(real) + '\0';
  if (seen.size() > real.size()) return;
  if (ends_with(real, " (deleted)")) return answer(-ENOENT);
  if (seen.size() > tracee_.argument(1)) return answer(-ERANGE);
  answer(tracee_.write(tracee_.argument(0), seen) ? static_cast<long>(seen.size()) : -EFAULT);
}

void Redirect::use_socket() {
  constexpr std::size_t path_at = offsetof(sockaddr_un, sun_path), longest = sizeof(sockaddr_un::sun_path);
  const auto length = static_cast<socklen_t>(tracee_.argument(2));
  if (length <= path_at || static_cast<sa_family_t>(tracee_.read_word(tracee_.argument(1)).value_or(0)) != AF_UNIX)
    return;
  const auto text = tracee_.read_text(tracee_.argument(1) + path_at).value_or("").substr(0, length - path_at);
  if (text.empty()) return;  // Its name is abstract, and no file's.
  const bool binds = call_.action == FileCall::Action::bind;
  const auto file = find_text(text, AT_FDCWD, !binds);
  if (!file.rerouted && (!binds || is_outside(file))) return;
  if (fails(file.error) || fails(binds == file.exists() ? (binds ? EADDRINUSE : ENOENT) : 0)) return;
  if (binds && !prepare_to_make(file)) return;
  fs::path path = overlay_.real_path(file);
  if (path.string().size() >= longest) {
    const auto& folder = run_.socket_folders.emplace_back(::open(path.parent_path().c_str(), O_PATH | O_CLOEXEC));
    path = link_in_proc(getpid(), folder.get()) / path.filename();
  }
  const sa_family_t family = AF_UNIX;
  const auto address = std::string(reinterpret_cast<const char*>(&family), sizeof family) + path.string();
  set_text(1, address);
  if (!is_answered) tracee_.set_argument(2, address.size() + 1);
}

void Redirect::decide() {
  using Action = FileCall::Action;
  switch (call_.action) {
    case Action::read: return read(find(call_.name, follows_links()));
    case Action::read_status: return read_status();
    case Action::read_link: return read_link();
    case Action::open: return open();
    case Action::make: return make();
    case Action::change: return change();
    case Action::remove:
    case Action::remove_folder: return remove();
    case Action::rename: return rename();
    case Action::link: return link();
    case Action::execute: return execute();
    case Action::list: return list();
    case Action::get_folder: return get_folder();
    case Action::bind:
    case Action::connect: return use_socket();
    case Action::mount: run_.obstacle = "it mounts file systems, or enters a container"; return answer(-EPERM);
  }
}

}  // namespace gpudiag
