// The opcodes of protocols 2 to 5 that build plain data, as CPython's pickletools.py describes them. Those that
// import or call something are refused or only described, so nothing in a pickle is ever run.
#include <cstring>

#include "gpudiag/import/document.hpp"
#include "gpudiag/support/error.hpp"
#include "gpudiag/support/format.hpp"
#include "gpudiag/support/text.hpp"

namespace gpudiag::torch_dumps {
namespace {

enum class Opcode : std::uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  drop = '0',
  drop_to_mark = '1',
  float8 = 'G',
  bytes4 = 'B',
  bytes1 = 'C',
  int4 = 'J',
  int1 = 'K',
  int2 = 'M',
  nothing = 'N',
  persistent = 'Q',
  reduce = 'R',
  string4 = 'T',
  string1 = 'U',
  text4 = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  append_all = 'e',
  get1 = 'h',
  get4 = 'j',
  put1 = 'q',
  put4 = 'r',
  set_item = 's',
  tuple = 't',
  set_items = 'u',
  empty_dictionary = '}',
  protocol = 0x80,
  new_object = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  yes = 0x88,
  no = 0x89,
  long1 = 0x8a,
  long4 = 0x8b,
  text1 = 0x8c,
  text8 = 0x8d,
  bytes8 = 0x8e,
  empty_set = 0x8f,
  add_items = 0x90,
  frozen_set = 0x91,
  new_object_with_keywords = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  byte_array8 = 0x96,
};

/// GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, NEWOBJ, NEWOBJ_EX, the three EXTs and the two PERSIDs.
constexpr std::string_view opcodes_that_run = "c\x93Rbio\x81\x92\x82\x83\x84PQ";

/// PyTorch's own pickler puts a whole list on the stack, and Python's a thousand items at a time.
constexpr std::size_t tallest_stack = 10'000'000;

class PickleParser {
 public:
  PickleParser(std::string_view bytes, Document& document, Calls calls)
      : bytes_(bytes), document_(document), calls_(calls) {}

  Index parse() {
    for (;;) {
      opcode_at_ = at_;
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) break;
      if (read_scalar(opcode) || read_container(opcode) || read_bookkeeping(opcode)) continue;
      if (calls_ == Calls::refused || !describe_call(opcode)) refuse_opcode();
    }
    if (stack_.size() != 1 || !marks_.empty()) damaged();
    return stack_[0];
  }

 private:
  using Kind = Document::Kind;

  bool read_scalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::nothing: push(document_.add_nothing()); break;
      case Opcode::yes: push(document_.add_integer(1)); break;
      case Opcode::no: push(document_.add_integer(0)); break;
      case Opcode::int1: push(document_.add_integer(static_cast<std::int64_t>(number(1)))); break;
      case Opcode::int2: push(document_.add_integer(static_cast<std::int64_t>(number(2)))); break;
      case Opcode::int4: push_signed(4); break;
      case Opcode::long1: push_signed(number(1)); break;
      case Opcode::long4: push_signed(number(4)); break;
      case Opcode::float8: push_real(); break;
      case Opcode::text1:
      case Opcode::string1:
      case Opcode::bytes1: push(document_.add_text(take(number(1)))); break;
      case Opcode::text4:
      case Opcode::string4:
      case Opcode::bytes4: push(document_.add_text(take(number(4)))); break;
      case Opcode::text8:
      case Opcode::byte_array8:
      case Opcode::bytes8: push(document_.add_text(take(number(8)))); break;
      default: return false;
    }
    return true;
  }

  bool read_container(Opcode opcode) {
    switch (opcode) {
      case Opcode::empty_dictionary: push(document_.add_container(Kind::dictionary)); break;
      case Opcode::empty_list:
      case Opcode::empty_set:
      case Opcode::empty_tuple: push(document_.add_container(Kind::list)); break;
      case Opcode::tuple1: make(Kind::list, 1); break;
      case Opcode::tuple2: make(Kind::list, 2); break;
      case Opcode::tuple3: make(Kind::list, 3); break;
      case Opcode::tuple:
      case Opcode::frozen_set: make(Kind::list, close_mark()); break;
      case Opcode::append: fill(Kind::list, 1); break;
      case Opcode::append_all:
      case Opcode::add_items: fill(Kind::list, close_mark()); break;
      case Opcode::set_item: fill(Kind::dictionary, 2); break;
      case Opcode::set_items: fill(Kind::dictionary, close_mark()); break;
      default: return false;
    }
    return true;
  }

  bool read_bookkeeping(Opcode opcode) {
    switch (opcode) {
      case Opcode::protocol: take(1); break;
      case Opcode::frame: take(8); break;
      case Opcode::mark: open_mark(); break;
      case Opcode::drop: pop(); break;
      case Opcode::drop_to_mark: drop(close_mark()); break;
      case Opcode::memoize: remember(memo_.size()); break;
      case Opcode::put1: remember(number(1)); break;
      case Opcode::put4: remember(number(4)); break;
      case Opcode::get1: recall(number(1)); break;
      case Opcode::get4: recall(number(4)); break;
      default: return false;
    }
    return true;
  }

  bool describe_call(Opcode opcode) {
    switch (opcode) {
      case Opcode::global: {
        const auto module = take_line();
        push_global(module, take_line());
        break;
      }
      case Opcode::stack_global: {
        const Node name(document_, pop());
        push_global(Node(document_, pop()).text(), name.text());
        break;
      }
      case Opcode::reduce:
      case Opcode::new_object: make(Kind::object, 2); break;
      case Opcode::new_object_with_keywords: make(Kind::object, 3); break;
      case Opcode::persistent: {
        const Index id = pop();
        push(document_.add_text(persistent_id));
        push(id);
        make(Kind::object, 2);
        break;
      }
      case Opcode::build: fill(Kind::object, 1); break;
      default: return false;
    }
    return true;
  }

  void push_global(std::string_view module, std::string_view name) {
    // No name in Python is near this, and a pickle can repeat a long text at no cost.
    constexpr std::size_t longest = 256;
    push(document_.add_text(format("{}.{}", module.substr(0, longest), name.substr(0, longest))));
  }

  std::string_view take_line() {
    const auto line = take(bytes_.find('\n', at_) - at_);
    take(1);
    return line;
  }

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size() - at_) throw InputError("its pickle is cut short. Copy the file again.");
    const auto taken = bytes_.substr(at_, count);
    at_ += count;
    return taken;
  }

  /// Of up to 8 bytes, the lowest first.
  std::uint64_t number(std::size_t width) {
    const auto digits = take(width);
    std::uint64_t value = 0;
    for (auto i = width; i-- > 0;) value = value << 8U | static_cast<std::uint8_t>(digits[i]);
    return value;
  }

  /// An address with its top bit set takes a ninth byte. Only the low eight count.
  void push_signed(std::size_t width) {
    const auto kept = std::min(width, sizeof(std::uint64_t));
    auto value = number(kept);
    take(width - kept);
    const auto bits = 8 * kept;
    if (kept > 0 && kept < sizeof value && (value >> (bits - 1)) != 0) value |= ~std::uint64_t{0} << bits;
    push(document_.add_integer(static_cast<std::int64_t>(value)));
  }

  /// Its highest byte comes first.
  void push_real() {
    const std::uint64_t bits = __builtin_bswap64(number(sizeof bits));
    double value = 0;
    std::memcpy(&value, &bits, sizeof value);
    push(document_.add_real(value));
  }

  Index pop() {
    need(1);
    const Index value = stack_.back();
    stack_.pop_back();
    return value;
  }

  void push(Index value) {
    if (stack_.size() == tallest_stack) {
      throw InputError(format("its pickle stacks up more than {} values, the limit.", count_text(tallest_stack)));
    }
    stack_.push_back(value);
  }

  /// What lies under the last mark is out of reach.
  void need(std::size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) damaged();
  }

  void open_mark() {
    if (marks_.size() == deepest_nesting)
      throw InputError(format("it is nested more than {} deep, the limit.", deepest_nesting));
    marks_.push_back(stack_.size());
  }

  /// Gives the number of values above it.
  std::size_t close_mark() {
    if (marks_.empty()) damaged();
    const auto count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void drop(std::size_t count) { stack_.resize(stack_.size() - count); }

  void move_into(Index container, std::size_t count) {
    for (auto i = stack_.size() - count; i < stack_.size(); ++i) document_.append(container, stack_[i]);
    drop(count);
  }

  void make(Kind kind, std::size_t count) {
    need(count);
    const Index container = document_.add_container(kind);
    move_into(container, count);
    push(container);
  }

  void fill(Kind kind, std::size_t count) {
    need(count + 1);
    if (kind == Kind::dictionary && count % 2 != 0) damaged();
    const Index container = stack_[stack_.size() - count - 1];
    if (document_.kind_of(container) == kind) return move_into(container, count);
    // An object can have items too, as an OrderedDict does.
    if (document_.kind_of(container) != Kind::object) damaged();
    make(kind, count);
    move_into(container, 1);
  }

  /// Picklers count their memo up from 0, so it has fewer slots than the pickle has had bytes.
  void remember(std::size_t slot) {
    need(1);
    if (slot > at_ || slot >= most_values)
      throw InputError(format("its pickle uses slot {} of its memo, which is past the limit.", count_text(slot)));
    if (slot >= memo_.size()) memo_.resize(slot + 1, none);
    memo_[slot] = stack_.back();
  }

  void recall(std::size_t slot) {
    if (slot >= memo_.size() || memo_[slot] == none) damaged();
    push(memo_[slot]);
  }

  [[noreturn]] void refuse_opcode() const {
    if (!contains(opcodes_that_run, bytes_.substr(opcode_at_, 1))) damaged();
    throw InputError(
        format("its pickle asks to run Python code at byte {}, which gpudiag never does. PyTorch's own dumps hold "
               "only plain data.",
               opcode_at_));
  }

  [[noreturn]] void damaged() const { throw InputError(format("its pickle is damaged at byte {}.", opcode_at_)); }

  std::string_view bytes_;
  Document& document_;
  Calls calls_;
  std::size_t at_ = 0, opcode_at_ = 0;
  std::vector<Index> stack_, memo_;
  std::vector<std::size_t> marks_;
};

}  // namespace

Index parse_pickle(std::string_view bytes, Document& document, Calls calls) {
  return PickleParser(bytes, document, calls).parse();
}

}  // namespace gpudiag::torch_dumps
