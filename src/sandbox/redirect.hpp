#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "file_calls.hpp"
#include "gpudiag/sandbox/sandbox.hpp"
#include "listing.hpp"
#include "tracee.hpp"

namespace gpudiag {

/// What the calls of one run share.
struct RedirectedRun {
  explicit RedirectedRun(Overlay& files) : overlay(files), listings(files) {}

  Overlay& overlay;
  Listings listings;
  std::string obstacle;
  std::unordered_map<std::string, Time> first_missed;
  std::map<std::string, MadeFile> made_files;
  std::set<std::string> own_shared_memory;
  std::vector<Descriptor> socket_folders;
};

/// Decides what becomes of one system call: it is made as it is, made with other paths, or answered here.
/// One that could change a file is made as it is only if that file lies outside the overlay.
class Redirect {
 public:
  Redirect(RedirectedRun& run, Tracee& tracee, const FileCall& call) : run_(run), tracee_(tracee), call_(call) {}

  void decide();

  bool is_answered = false;
  bool has_other_arguments = false;
  /// Corrects the outcome. It gets the thread, and the thread as it entered the call.
  std::function<void(Tracee&, const Tracee&)> at_return;

 private:
  /// A location, and how the call spelled it.
  struct Named : Location {
    std::string text;
    bool is_open_file = false;
  };

  Named find(FileCall::Name name, bool follow);
  Named find_text(const std::string& text, int folder, bool follow);
  unsigned flags() const;
  bool follows_links() const;
  void answer(long result);
  /// True if there is an error, which is then the answer.
  bool fails(int error);
  void set_text(int argument, std::string_view text);
  void send(FileCall::Name name, const Named& to);
  /// False if the call has been answered.
  bool prepare_to_make(const Named& file);
  void note_written(const Location& file);

  void read(const Named& file);
  void read_status();
  void read_link();
  void open();
  bool opens_shared_memory(const Named& file);
  void make();
  void change();
  void remove();
  void rename();
  void link();
  void execute();
  void run_script(const Named& script);
  void list();
  void get_folder();
  void use_socket();

  RedirectedRun& run_;
  Overlay& overlay_ = run_.overlay;
  Tracee& tracee_;
  const FileCall& call_;
};

}  // namespace gpudiag
