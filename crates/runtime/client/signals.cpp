// Tells warpcamp where the program crashed, or touched a page that is guarded.

#include <signal.h>
#include <stdio.h>
#include <ucontext.h>

#include "channel.h"
#include "guards.h"

namespace {

// warpcamp sends the last to a program that has run too long.
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGXCPU};
struct sigaction before[NSIG];
char spare_stack[1 << 17];

void report(int signal, siginfo_t* info, void* context) {
  auto& machine = *static_cast<ucontext_t*>(context);
  if (signal == SIGSEGV && guards::step_over(channel::Word(info->si_addr), machine)) return;
  const auto& registers = machine.uc_mcontext;
  // In a call, warpcamp knows where the program is, and is about to end it.
  if (signal == SIGXCPU && channel::is_calling()) return;
  // After a crash an interpreter cannot be asked where it is. Its own handler prints that.
  const bool is_guard = signal == SIGSEGV && info->si_code == SEGV_ACCERR;
  if (!is_guard) channel::trace_script = nullptr;
  if (!channel::is_calling() &&
      channel::request(channel::Call::warpcampSignal, signal, info->si_addr, &registers)) {
    return;
  }
  guards::lift();
  sigaction(signal, &before[signal], nullptr);
  // A fault comes again by itself, with its address.
  if (info->si_code <= 0) raise(signal);
}

__attribute__((constructor)) void watch() {
  // So that what it printed is not lost when it crashes.
  setvbuf(stdout, nullptr, _IOLBF, 0);
  const stack_t stack = {spare_stack, 0, sizeof spare_stack};
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = report;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int signal : SIGNALS) sigaction(signal, &action, &before[signal]);
}

}  // namespace

bool channel::hears_page_faults() {
  struct sigaction action;
  sigaction(SIGSEGV, nullptr, &action);
  stack_t stack;
  sigaltstack(nullptr, &stack);
  return action.sa_sigaction == report && !(stack.ss_flags & SS_DISABLE);
}
