#include "channel.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <unwind.h>

#include "guards.h"

// glibc has it from 2.32 on.
extern "C" char __libc_single_threaded __attribute__((weak));

namespace channel {

std::atomic<std::int64_t> virtual_time, real_time;
Trace (*trace_script)();

namespace {

struct Request {
  Header header;
  Word words[MAX_ARGUMENTS + Trace::CAPACITY];
};

// One thread at a time uses the socket.
pthread_mutex_t socket_lock = PTHREAD_MUTEX_INITIALIZER;
int connection = -1;
int shared_memory = -1;
std::atomic<Word> threads;
thread_local Word own_number;
thread_local bool is_inside;

char inbox[1 << 16];
size_t inbox_start, inbox_end;

[[noreturn]] void exit_with(const char* why) {
  fprintf(stderr, "warpcamp: %s\n", why);
  _exit(2);
}

// The system refuses a bad address quietly, where CUDA would crash on it.
void check(ssize_t done, const void* data, size_t bytes, bool writes) {
  if (done > 0 || (done < 0 && errno == EINTR)) return;
  for (size_t at = 0; done < 0 && errno == EFAULT && at < bytes; at++) {
    auto byte = static_cast<volatile char*>(const_cast<void*>(data)) + at;
    const char value = *byte;
    if (writes) *byte = value;
  }
  _exit(2);
}

void transmit(const void* data, size_t bytes) {
  for (auto at = static_cast<const char*>(data); bytes > 0;) {
    const ssize_t done = send(connection, at, bytes, MSG_NOSIGNAL);
    check(done, at, bytes, false);
    if (done > 0) {
      at += done;
      bytes -= done;
    }
  }
}

void receive(void* data, size_t bytes) {
  for (auto at = static_cast<char*>(data); bytes > 0;) {
    ssize_t done = inbox_end - inbox_start;
    if (done > 0) {
      if (size_t(done) > bytes) done = bytes;
      memcpy(at, inbox + inbox_start, done);
      inbox_start += done;
    } else if (bytes >= sizeof inbox) {
      done = read(connection, at, bytes);
      check(done, at, bytes, true);
    } else {
      const ssize_t filled = read(connection, inbox, sizeof inbox);
      check(filled, inbox, 0, true);
      inbox_start = 0;
      inbox_end = filled > 0 ? filled : 0;
    }
    if (done > 0) {
      at += done;
      bytes -= done;
    }
  }
}

char* receive_text(size_t bytes) {
  auto text = static_cast<char*>(calloc(bytes + 1, 1));
  receive(text, bytes);
  return text;
}

// Each process sends a byte on the socket that all inherit, and gets a connection of its own.
void connect() {
  const char* variable = getenv(SOCKET_VARIABLE);
  if (!variable) exit_with("this CUDA library works only under `warpcamp run`");
  const int control_socket = atoi(variable);
  char byte = 0;
  iovec data = {&byte, 1};
  msghdr message = {};
  message.msg_iov = &data;
  message.msg_iovlen = 1;
  const bool is_sent = sendmsg(control_socket, &message, MSG_NOSIGNAL) == 1;

  int descriptors[2];
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof descriptors)];
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  if (!is_sent || TEMP_FAILURE_RETRY(recvmsg(control_socket, &message, MSG_CMSG_CLOEXEC)) != 1 ||
      !CMSG_FIRSTHDR(&message)) {
    exit_with("this process cannot reach the emulator");
  }
  memcpy(descriptors, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof descriptors);
  connection = descriptors[0];
  shared_memory = descriptors[1];
  pthread_atfork(nullptr, nullptr, [] {
    close(connection);
    connection = -1;
    guards::lift();
    guards::replace(0, 0);
    socket_lock = PTHREAD_MUTEX_INITIALIZER;
  });
}

std::int64_t now() {
  timespec time;
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000ll + time.tv_nsec;
}

void gather(void* const* pointers, size_t count) {
  static Word sizes[1 << 13];
  static char values[1 << 15];
  receive(sizes, count * sizeof(Word));
  size_t end = 0;
  for (size_t index = 0; index < count; index++) {
    memcpy(values + end, pointers[index], sizes[index]);
    end += sizes[index];
  }
  transmit(values, end);
}

// Carries out warpcamp's commands until the call is answered. False means that it must be made
// again.
bool run_commands(Word& result) {
  for (char* text = nullptr;;) {
    Word words[1 + MAX_OPERANDS];
    receive(words, sizeof words);
    const auto [command, a, b, c, d] = words;
    void* const address = reinterpret_cast<void*>(a);
    Word answer = 0;
    switch (Command(command)) {
      case Command::Finish:
        result = text ? reinterpret_cast<Word>(text) : a;
        virtual_time = b;
        return true;
      case Command::Read:
        transmit(address, b);
        break;
      case Command::ReadText:
        answer = strnlen(static_cast<char*>(address), b);
        transmit(&answer, sizeof answer);
        transmit(address, answer);
        break;
      case Command::Gather:
        gather(static_cast<void* const*>(address), b);
        break;
      case Command::Write:
        receive(address, b);
        break;
      case Command::Map:
        answer = address == mmap(address, b, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_FIXED_NOREPLACE, shared_memory, c);
        transmit(&answer, sizeof answer);
        break;
      case Command::Unmap:
        munmap(address, b);
        break;
      case Command::Guard:
        receive(guards::replace(a, b), b * sizeof(guards::Range));
        break;
      case Command::Print:
        text = receive_text(a);
        fwrite(text, 1, a, stdout);
        free(text);
        text = nullptr;
        break;
      case Command::Call:
        reinterpret_cast<void (*)(Word, Word, Word)>(a)(b, c, d);
        transmit(&answer, sizeof answer);
        break;
      case Command::ReturnText:
        // The caller may keep it for ever.
        text = receive_text(a);
        break;
      case Command::FindEntryPoint:
        answer = entry_point(a, b);
        transmit(&answer, sizeof answer);
        break;
      case Command::Retry:
        return false;
      case Command::Quit:
        fflush(stdout);
        _exit(1);
    }
  }
}

// The address as the executable was linked, if it is in that: most are loaded somewhere else.
Word as_linked(Word address) {
  const link_map* const executable = _r_debug.r_map;
  // Its code lies below its dynamic section.
  const bool is_inside = address >= executable->l_addr && address < Word(executable->l_ld);
  return is_inside ? address - executable->l_addr : address;
}

}  // namespace

Trace Trace::here() {
  const guards::Pause pause;
  if (trace_script) return trace_script();
  Trace trace;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* argument) {
        auto& trace = *static_cast<Trace*>(argument);
        int is_exact;
        const Word address = _Unwind_GetIPInfo(context, &is_exact);
        // A return address lies just after its call.
        trace.frames[trace.count++] = as_linked(address - !is_exact);
        return trace.count < CAPACITY ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &trace);
  return trace;
}

bool is_calling() { return is_inside; }

Word call(Call number, std::initializer_list<Word> arguments, const Trace& trace,
          bool has_per_thread_stream) {
  // Only a stream's callback gets here, and CUDA forbids it to make calls.
  if (is_inside) return NOT_PERMITTED;
  const int old_errno = errno;
  if (own_number == 0) own_number = ++threads;
  Request request = {};
  request.header.thread = own_number;
  request.header.call = number;
  request.header.arguments = arguments.size();
  request.header.frames = trace.count;
  // An interpreter starts threads at any time, and its system calls cannot all be trapped.
  request.header.is_only_thread =
      !trace_script && &__libc_single_threaded && __libc_single_threaded;
  request.header.has_per_thread_stream = has_per_thread_stream;
  Word* end = request.words;
  for (Word argument : arguments) *end++ = argument;
  for (unsigned index = 0; index < trace.count; index++) *end++ = trace.frames[index];

  for (Word result;; usleep(200)) {
    is_inside = true;
    pthread_mutex_lock(&socket_lock);
    guards::lift();
    const std::int64_t start = now();
    if (connection < 0) connect();
    transmit(&request, reinterpret_cast<char*>(end) - reinterpret_cast<char*>(&request));
    const bool is_answered = run_commands(result);
    real_time += now() - start;
    guards::raise(request.header.is_only_thread);
    pthread_mutex_unlock(&socket_lock);
    is_inside = false;
    errno = old_errno;
    if (is_answered) return result;
  }
}

}  // namespace channel
